"""A model that starts from a checkpoint or from another model reads its data with that one's tokenizer."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ardiff.core.files import exclusively, write_json
from ardiff.corpus.arrays import FORMAT, write_pairs
from ardiff.corpus.examples import Example, read_split
from ardiff.corpus.tokenizer import Tokenizer
from ardiff.experiment.workspace import DATA, TOKENS
from ardiff.models.folder import ModelFolder
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.models.storage import read_tokenizer
from ardiff.training.start import Start

_BATCH = 256


def tokenizer_of(dataset: str, start: Start | None) -> Tokenizer:
    if start and start.folder:
        return read_tokenizer(ModelFolder.open(Path(start.folder)))
    if start and start.checkpoint:
        return PretrainedCheckpoint(start.checkpoint).tokenizer
    return Tokenizer.load(TOKENS / dataset / "tokenizer.json")


def encoded(
    examples: Iterable[Example], tokenizer: Tokenizer, source_length: int, target_length: int
) -> Iterator[tuple[list[int], list[list[int]]]]:
    stream, for_targets = iter(examples), tokenizer.for_targets()
    while batch := list(islice(stream, _BATCH)):
        sources, _ = tokenizer.encode([example.source for example in batch], source_length)
        targets = iter(for_targets.encode([t for each in batch for t in each.references], target_length)[0])
        for source, example in zip(sources, batch, strict=True):
            yield source, list(islice(targets, len(example.references)))


def write_own_pairs(folder: Path, dataset: str, start: Start, tokenizer: Tokenizer) -> None:
    """Once, however many processes ask."""
    with exclusively(folder):
        if not (folder / "summary.json").exists():
            pairs = encoded(read_split(DATA / dataset, "train"), tokenizer, *start.lengths)
            count = write_pairs(folder, pairs, tokenizer.vocab_size)
            summary = {"format": FORMAT, "pairs": count, "vocab_size": tokenizer.vocab_size}
            write_json(folder / "summary.json", summary)
