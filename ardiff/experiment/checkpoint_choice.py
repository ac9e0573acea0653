"""Whether `init` starts from a pretrained checkpoint, and which of a folder's files it takes along."""

from pathlib import Path

import regex

from ardiff.core.errors import UserError, warn
from ardiff.corpus.survey import Survey
from ardiff.models.architecture import CheckpointSettings
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.tokens.tokenizer import Tokenizer

CHECKPOINT = "google-t5/t5-small"
_SMALL_DATA = 20_000  # pairs
_MOST_UNKNOWN, _MOST_TOKENS_A_WORD = 0.005, 2.1  # beyond these, the checkpoint does not know the language
_NEVER_READ = ".h5", ".msgpack", ".ot", ".onnx", ".pt", ".pth"  # other libraries' weights, optimisers' state


def _suits(tokenizer: Tokenizer, texts: list[str]) -> bool:
    words = regex.findall(r"[\p{L}\p{M}]+", " ".join(text[:1000] for text in texts[:1000]))
    (tokens,) = tokenizer.split([" ".join(words)])
    known = tokens.count(tokenizer.unknown) <= _MOST_UNKNOWN * len(tokens)
    return known and 0 < len(tokens) <= _MOST_TOKENS_A_WORD * len(words)


def choose_checkpoint(survey: Survey, wanted: str | None) -> tuple[PretrainedCheckpoint | None, str]:
    """The checkpoint to start from, if any, and what to tell the user."""
    if wanted == "none" or (not wanted and survey.pairs >= _SMALL_DATA):
        return None, "The models start from nothing."
    name = wanted or CHECKPOINT
    checkpoint = PretrainedCheckpoint(CheckpointSettings(name=name))
    try:
        if survey.condenses and checkpoint.config.model_type == "t5":
            checkpoint = PretrainedCheckpoint(CheckpointSettings(name=name, prompt="summarize:"))
        suits = _suits(checkpoint.tokenizer, survey.sources) and _suits(checkpoint.tokenizer, survey.targets)
    except UserError as error:
        if wanted:
            raise
        return None, f"A pretrained start would suit so little data, but {error}"
    if not (wanted or suits):
        return None, f"{name} does not know this language. To start from one that does, give --checkpoint."
    if not suits:
        warn(f"{name} hardly knows this language, so it may learn it slowly.")
    return checkpoint, f"The main model starts from {name}."


def files_of(folder: Path) -> list[Path]:
    """Those that the library reads. A folder often holds its weights in several formats."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    unread = (*_NEVER_READ, ".bin") if any(folder.glob("model*.safetensors")) else _NEVER_READ
    return [path for path in files if path.suffix not in unread]
