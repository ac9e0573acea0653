"""How text becomes tokens."""

from typing import Literal

from pydantic import Field

from ardiff.core.limits import MAX_TOKENS
from ardiff.core.settings import Settings

SMALLEST_VOCABULARY = 256 + 5  # every byte, and the special tokens
LEAST_FITTED = {"source_length": 128, "target_length": 64}  # room for texts longer than any in training


class TokenizerSettings(Settings):
    kind: Literal["bpe", "bert-base-uncased"] = "bpe"
    # For `bpe` only: the most entries, special tokens included. BERT always has 30,522.
    vocab_size: int = Field(default=8000, ge=SMALLEST_VOCABULARY, le=1_000_000)
    # Both lengths count the start and end tokens. The plan raises one that is unset until it cuts nothing.
    source_length: int = Field(default=LEAST_FITTED["source_length"], ge=3, le=MAX_TOKENS)
    target_length: int = Field(default=LEAST_FITTED["target_length"], ge=3, le=MAX_TOKENS)
