"""From any corpus to train, valid and test JSON Lines, streamed."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ardiff.core.errors import UserError
from ardiff.core.files import atomic, write_json
from ardiff.core.text import one_line
from ardiff.corpus.corpus import Corpus
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.sources import open_corpus
from ardiff.reading.examples import LEAKED, SPLITS, Example
from ardiff.reading.inspection import read_inspected
from ardiff.reading.references import merge_references
from ardiff.tokens.source_form import likeness, recased

FORMAT = 1
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000


class Prepared(NamedTuple):
    """What became of a corpus, by split."""

    title: str
    sizes: dict[str, int]
    held_out: list[str]  # of train
    dropped: dict[str, Counter[str]]  # by reason
    overlap: dict[str, int]  # sources that train has too
    notes: dict[str, str]
    unlike_published: bool  # in size


def prepare(settings: CorpusSettings, folder: Path) -> Prepared:
    """Write the splits and summary.json. Nothing in `folder` changes unless all of them can be read."""
    corpus = open_corpus(settings)
    columns, splits = (settings.source_column, settings.target_column), [*SPLITS, *settings.further_splits]
    further: dict[str, Iterable[Example]] = {
        split: read_inspected(settings.paths(split), *columns) for split in settings.further_splits
    }
    dropped: dict[str, Counter[str]] = {split: Counter() for split in splits}
    sources: dict[str, list[bytes]] = {split: [] for split in splits}
    notes: dict[str, str] = {}
    keeping_end = 0
    may_leak = settings.name == "files" and bool(settings.valid or settings.test or settings.tests)
    with ExitStack() as outputs:
        for split, examples in (further | _divide(corpus)).items():
            if split == "train" and may_leak:  # it comes last
                examples = _unseen(examples, _scored_sources(corpus, sources), dropped[split])
            kind = split.partition("-")[0]
            kept: Iterable[Example] = _clean(examples, settings.lowercase, kind == "test", dropped[split])
            if (settings.name == "files" and split != "train") or split in further:
                kept, notes[split] = merge_references(kept, settings.merge_references)
            limited = islice(kept, getattr(settings.limit, kind) if settings.limit else None)
            with outputs.enter_context(atomic(folder / f"{split}.jsonl")).open("wb") as file:
                for example in tqdm(limited, desc=f"prepare {split}", unit=" examples", delay=2):
                    file.write(f"{example.to_json()}\n".encode())
                    sources[split].append(_fingerprint(example.source))
                    keeping_end += split == "train" and example.keeps_end
            if not sources[split]:
                raise no_examples(settings, split)

    sizes = {split: len(sources[split]) for split in splits}
    trained_on = set(sources["train"])
    overlap = {split: sum(key in trained_on for key in sources[split]) for split in splits[1:]}
    editions = corpus.published_sizes or {}
    held_out = [split for split in SPLITS if split not in corpus.splits]
    read = {split: sizes[split] + dropped[split].total() for split in SPLITS}
    read["train"] += sum(read[split] for split in held_out)
    complete = bool(editions) and all(read[split] in known for split, known in editions.items())
    summary = {"format": FORMAT, "title": corpus.title, "synthetic": corpus.synthetic, "complete": complete}
    details = {"sizes": sizes, "held_out": held_out, "dropped": dropped, "overlap": overlap}
    write_json(folder / "summary.json", summary | details | {"keeps_end": 2 * keeping_end > sizes["train"]})
    return Prepared(corpus.title, sizes, held_out, dropped, overlap, notes, bool(editions) and not complete)


def no_examples(settings: CorpusSettings, split: str) -> UserError:
    origin = " and ".join(map(str, settings.paths(split))) or settings.name
    return UserError(f"{origin}: no {split} example has both a source and a target. Check the data.")


def is_usable(example: Example) -> bool:
    return bool(one_line(example.source).strip()) and any(one_line(r).strip() for r in example.references)


def held_out_size(distinct_sources: int, missing_splits: int) -> int:
    """How many of train's sources each missing split takes."""
    if distinct_sources <= missing_splits:
        raise UserError(
            f"train has {distinct_sources} usable distinct sources, too few to split valid and test off it. "
            "Add examples, or give files for valid and test."
        )
    return max(1, min(_MOST_HELD_OUT, round(distinct_sources * _HELD_OUT_SHARE)))


def _fingerprint(source: str) -> bytes:
    return hashlib.blake2b(likeness(source).encode(), digest_size=8).digest()


def _divide(corpus: Corpus) -> dict[str, Iterable[Example]]:
    """All three splits, the small ones first. A missing one takes train's sources of lowest fingerprint."""
    missing = [split for split in ("test", "valid") if split not in corpus.splits]
    owners: dict[bytes, str] = {}
    if missing:
        keys = {_fingerprint(example.source) for example in corpus.splits["train"]() if is_usable(example)}
        size = held_out_size(len(keys), len(missing))
        last = set(map(_fingerprint, corpus.held_out_last))
        for rank, key in enumerate(
            heapq.nsmallest(size * len(missing), keys, lambda key: (key in last, key))
        ):
            owners[key] = missing[rank // size]

    def examples(split: str) -> Iterator[Example]:
        if not missing or (split != "train" and split not in missing):
            yield from corpus.splits[split]()
            return
        for example in corpus.splits["train"]():
            owner = owners.get(_fingerprint(example.source), "train")
            if (owner if is_usable(example) else "train") == split:
                yield example

    return {split: examples(split) for split in reversed(SPLITS)}


def _scored_sources(corpus: Corpus, sources: dict[str, list[bytes]]) -> set[bytes]:
    """Those that must leave training. A split that is the training data itself cannot; the report says so."""
    held_out = {key for split in SPLITS if split not in corpus.splits for key in sources[split]}
    trainable = {_fingerprint(each.source) for each in corpus.splits["train"]() if is_usable(each)} - held_out
    scored: set[bytes] = set()
    for split in sorted(sources):  # the test sets first
        if trainable - scored - set(sources[split]):
            scored.update(sources[split])
    return scored


def _unseen(examples: Iterable[Example], scored: set[bytes], dropped: Counter[str]) -> Iterator[Example]:
    for example in examples:
        if is_usable(example) and _fingerprint(example.source) in scored:
            dropped[LEAKED] += 1
        else:
            yield example


def _clean(
    examples: Iterable[Example], lowercase: bool, keep_all: bool, dropped: Counter[str]
) -> Iterator[Example]:
    def tidy(text: str) -> str:
        return recased(one_line(text).strip(), "lower" if lowercase else None)

    for example in examples:
        source, references = tidy(example.source), list(filter(None, map(tidy, example.references)))
        if keep_all or (source and references):
            yield Example(source, references or [""], example.keeps_end)
        else:
            dropped["blank_target" if source else "blank_source"] += 1
