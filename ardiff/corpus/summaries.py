"""XSum (Narayan et al. 2018) and CNN/DailyMail (Hermann et al. 2015; See et al. 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.corpus.corpus import Corpus
from ardiff.reading.examples import SPLITS, Example
from ardiff.reading.fetch import (
    download_from_hub,
    find_all,
    refuse_partial_copy,
    require_sample,
    where_to_put,
)
from ardiff.reading.readers import read_examples
from ardiff.tokens.tokenizer import SENTENCE_SEPARATOR


@dataclass(frozen=True)
class DataSet:
    title: str
    repository: str
    revision: str
    folder: str  # in the repository
    train_shards: int
    columns: tuple[str, str]
    sizes: dict[str, tuple[int, ...]]  # on Hugging Face, then in GLGE if that differs
    sample_files: list[str]
    sentence_break: str  # what stands for a line break in a summary

    def shards(self, split: str) -> list[str]:
        stem, count = split.replace("valid", "validation"), self.train_shards if split == "train" else 1
        return [f"{stem}-{index:05}-of-{count:05}.parquet" for index in range(count)]


DATA_SETS = {
    "xsum": DataSet(
        "XSum",
        "EdinburghNLP/xsum",
        "7d4d486c2f8ef850b1a11aead99b894ff3dd7da9",
        "data",
        1,
        ("document", "summary"),
        {"train": (204_045, 204_017), "valid": (11_332, 11_327), "test": (11_334, 11_333)},
        ["sample.jsonl"],
        " ",
    ),
    "cnndm": DataSet(
        "CNN/DailyMail",
        "abisee/cnn_dailymail",
        "96df5e686bee6baa90b8bee7c28b81fa3fa6223d",
        "3.0.0",
        3,
        ("article", "highlights"),
        {"train": (287_113,), "valid": (13_368,), "test": (11_490,)},
        ["sample.src", "sample.tgt"],
        f" {SENTENCE_SEPARATOR} ",
    ),
}
_GLGE_FILES = {
    split: [f"{split.replace('valid', 'dev')}.{side}" for side in ("src", "tgt")] for split in SPLITS
}


def load(name: str, sample: bool, part: bool = False) -> Corpus:
    data_set = DATA_SETS[name]
    if sample:
        paths = require_sample(name, data_set.sample_files, [""])
        return Corpus(f"{data_set.title} (sample)", {"train": partial(_read, data_set, [paths])})
    if part and (
        files := find_all(f"{name}-part", [f"{s}.{side}" for s in SPLITS for side in ("src", "tgt")])
    ):
        pairs = {split: [[files[f"{split}.src"], files[f"{split}.tgt"]]] for split in SPLITS}
        return Corpus(
            f"{data_set.title} (local part)", {s: partial(_read, data_set, pairs[s]) for s in SPLITS}
        )
    parts = _find(name, data_set)
    readers = {split: partial(_read, data_set, parts[split]) for split in SPLITS}
    return Corpus(data_set.title, readers, published_sizes=data_set.sizes)


def _find(name: str, data_set: DataSet) -> dict[str, list[list[Path]]]:
    """For each split its parts, each of which is a Parquet file or a pair of text files."""
    glge_files = [file for split in SPLITS for file in _GLGE_FILES[split]]
    glge_folders = ("", "org_data", f"{name}_data/org_data", f"easy/{name}_data/org_data")
    if files := find_all(name, glge_files, glge_folders):
        return {split: [[files[file] for file in _GLGE_FILES[split]]] for split in SPLITS}
    shards = [shard for split in SPLITS for shard in data_set.shards(split)]
    files = find_all(name, shards, ("", data_set.folder))
    if not files:
        refuse_partial_copy(name, [(shards, ("", data_set.folder)), (glge_files, glge_folders)])
        files = _download(name, data_set, where_to_put(name, shards))
    return {split: [[files[shard]] for shard in data_set.shards(split)] for split in SPLITS}


def _download(name: str, data_set: DataSet, remedy: str) -> dict[str, Path]:
    fetch = partial(download_from_hub, name, data_set.repository, data_set.revision)
    files: dict[str, Path] = {}
    for split in reversed(SPLITS):  # the small ones first, so that a fault shows early
        shards = {
            shard: fetch(f"{data_set.folder}/{shard}", lambda path: _rows(data_set, path) > 0, remedy)
            for shard in data_set.shards(split)
        }
        rows, published = sum(_rows(data_set, path) for path in shards.values()), data_set.sizes[split][0]
        if rows != published:
            for path in shards.values():
                path.unlink()
            raise UserError(
                f"{data_set.repository} gave {rows:,} {split} rows, not {published:,}; discarded. {remedy}"
            )
        files |= shards
    return files


def _rows(data_set: DataSet, path: Path) -> int:
    """The rows that a Parquet file's footer counts; 0 if it is cut or lacks the data set's columns."""
    import pyarrow  # slow to import
    from pyarrow import parquet

    try:
        footer = parquet.read_metadata(path)
    except (pyarrow.ArrowException, OSError):
        return 0
    return footer.num_rows if set(data_set.columns) <= set(footer.schema.names) else 0


def _read(data_set: DataSet, parts: list[list[Path]]) -> Iterator[Example]:
    for paths in parts:
        for example in read_examples(paths, *data_set.columns):
            sentences = filter(None, map(str.strip, example.references[0].split("\n")))
            yield Example(example.source, [data_set.sentence_break.join(sentences)])
