"""Warning of a user's texts that are not plain text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ardiff.reading.examples import Example
from ardiff.reading.notices import warn_once
from ardiff.reading.readers import is_parallel, read_examples
from ardiff.reading.text_traits import oddities

_INSPECTED_EXAMPLES = 1_000
_INSPECTED_CHARACTERS = 2_000


def read_inspected(
    paths: Sequence[Path], source_column: str | None, target_column: str | None
) -> Iterator[Example]:
    """`read_examples`, with a warning for each oddity of the first examples."""
    examples = read_examples(paths, source_column, target_column)
    seen: list[list[str]] = []
    try:
        for example in examples:
            texts = (example.source, *example.references[: len(paths)])
            seen.append([text[:_INSPECTED_CHARACTERS] for text in texts])
            yield example
            if len(seen) == _INSPECTED_EXAMPLES:
                break
    finally:  # a reader that stops early is warned too
        if seen:
            _warn(seen, paths)
    yield from examples


def _warn(rows: Sequence[list[str]], paths: Sequence[Path]) -> None:
    names: Iterable[object] = paths
    if not is_parallel(paths):
        names = [f"the {side} column of {paths[0]}" for side in ("source", "target")]
    for position, name in enumerate(names):
        for oddity in oddities([row[position] if position < len(row) else "" for row in rows]):
            message = oddity.message if names is paths else oddity.message.replace("see line", "see example")
            warn_once(f"{name} {message}")
