"""What a decoding run is asked for."""

from typing import Any, Literal

from pydantic import Field

from ardiff.core.limits import MAX_SEED
from ardiff.core.parts import Choice
from ardiff.core.settings import Settings


class GeneralDecoding(Settings):
    """The keys of `decoding` that hold for every sampler and family."""

    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    precision: Literal["auto", "fastest", "fp32", "bf16", "fp16", "int8"] = "auto"
    compile: bool = False


class Request(GeneralDecoding):
    """Everything but the model, the source and k that decides a candidate."""

    sampler: Choice  # with all its settings
    ranked: bool  # as that sampler is
    steps: int | None  # None where the model decides
    family: dict[str, Any]  # the family's `Decoding` settings

    @property
    def settings(self) -> dict[str, Any]:
        """As they would stand under `decoding`."""
        general = self.model_dump(include=set(GeneralDecoding.model_fields))
        return general | self.sampler.settings | self.family
