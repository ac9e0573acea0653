"""CommonGen (Lin et al. 2020). Its test references are not public, so dev serves as test."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from ardiff.corpus.corpus import Corpus
from ardiff.reading.archives import unpack
from ardiff.reading.cells import sorted_concepts
from ardiff.reading.examples import Example
from ardiff.reading.fetch import fetch_verified, find_all
from ardiff.reading.readers import read_examples

URL = "https://storage.googleapis.com/huggingface-nlp/datasets/common_gen/commongen_data.zip"
CHECKSUM = "a3f19ca607da4e874fc5f2dd1f53c13a6788a497f883d74cc3f9a1fcda44c594"

_NAME = "commongen"
_STEMS = {"train": "commongen.train", "test": "commongen.dev"}
_CONCEPT_SETS = {"train": (32_651,), "test": (993,)}


def load() -> Corpus:
    local = {split: paths for split, stem in _STEMS.items() if (paths := _local_files(stem))}
    if len(local) == len(_STEMS):
        splits = {split: _by_concept_set(read_examples(paths)) for split, paths in local.items()}
    else:
        splits = _read_archive()
    readers = {split: examples.copy for split, examples in splits.items()}
    return Corpus(
        "CommonGen", readers, published_sizes=_CONCEPT_SETS, held_out_last=_sharing(splits["train"])
    )


def _sharing(examples: list[Example]) -> frozenset[str]:
    """Nearly half of the concept sets share a sentence with another, and would reward a model's memory."""
    sources = defaultdict(set)
    for example in examples:
        for sentence in example.references:
            sources[sentence].add(example.source)
    return frozenset(source for sharing in sources.values() if len(sharing) > 1 for source in sharing)


def _local_files(stem: str) -> list[Path]:
    files = find_all(_NAME, [f"{stem}.jsonl"]) or find_all(
        _NAME, [f"{stem}.src_alpha.txt", f"{stem}.tgt.txt"]
    )
    return list(files.values())


def _read_archive() -> dict[str, list[Example]]:
    names = {split: f"{stem}.jsonl" for split, stem in _STEMS.items()}
    archive = fetch_verified(_NAME, URL, CHECKSUM, names.values())
    with TemporaryDirectory() as folder:
        unpack(archive, list(names.values()), Path(folder))
        return {split: _by_concept_set(read_examples([Path(folder, name)])) for split, name in names.items()}


def _by_concept_set(rows: Iterable[Example]) -> list[Example]:
    """Join neighbouring rows only: a few sets recur in another order, and the published counts keep them."""
    return [
        Example(sorted_concepts(concepts), [text for row in group for text in row.references])
        for concepts, group in groupby(rows, key=lambda row: row.source)
    ]
