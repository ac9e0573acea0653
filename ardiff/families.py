"""The kinds of model."""

from typing import Literal

Family = Literal["ardiff", "ardiff-plus", "genie", "transformer", "cmlm"]
