"""A model that starts from a checkpoint or from another model reads its data with that one's tokenizer."""

from pathlib import Path

from ardiff.core.files import exclusively, read_json, write_json
from ardiff.models.folder import ModelFolder
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.models.storage import read_tokenizer
from ardiff.pipeline.workspace import DATA, TOKENS
from ardiff.reading.examples import Example, read_split
from ardiff.tokens.arrays import FORMAT, write_pairs
from ardiff.tokens.checkpoint_tokenizer import CheckpointTokenizer
from ardiff.tokens.encoding import encoded
from ardiff.tokens.source_form import SourceForm
from ardiff.tokens.tokenizer import Tokenizer
from ardiff.training.start import Start


def tokenizer_of(dataset: str, start: Start | None) -> Tokenizer:
    if start and start.folder:
        return read_tokenizer(ModelFolder.open(Path(start.folder)))
    if start and start.checkpoint:
        return PretrainedCheckpoint(start.checkpoint).tokenizer
    return Tokenizer.load(TOKENS / dataset / "tokenizer.json")


def with_characters(tokenizer: Tokenizer, dataset: str) -> Tokenizer:
    """A checkpoint's tokenizer, extended so that it loses no character of the training data."""
    if not isinstance(tokenizer, CheckpointTokenizer):
        return tokenizer
    form, examples = source_form_of(dataset), read_split(DATA / dataset, "train")
    return tokenizer.extended(Example(form.plain(each.source), each.references) for each in examples)


def source_form_of(dataset: str) -> SourceForm:
    return SourceForm(**read_json(TOKENS / dataset / "summary.json")["source_form"])


def write_own_pairs(folder: Path, dataset: str, start: Start, tokenizer: Tokenizer) -> None:
    """Once, however many processes ask."""
    with exclusively(folder):
        if not (folder / "summary.json").exists():
            pairs = encoded(
                read_split(DATA / dataset, "train"), tokenizer, *start.lengths, source_form_of(dataset)
            )
            count = write_pairs(folder, pairs, tokenizer.vocab_size)
            summary = {"format": FORMAT, "pairs": count, "vocab_size": tokenizer.vocab_size}
            write_json(folder / "summary.json", summary)
