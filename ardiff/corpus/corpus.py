"""A corpus before it is prepared: a title, and a way to stream each split."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ardiff.reading.examples import Example

Reader = Callable[[], Iterable[Example]]


@dataclass(frozen=True)
class Corpus:
    title: str
    splits: Mapping[str, Reader]  # a missing valid or test is held out of train
    synthetic: bool = False
    published_sizes: Mapping[str, tuple[int, ...]] | None = None  # for each split, those of known editions
    held_out_last: frozenset[str] = frozenset()  # sources of train whose answers the others give away
