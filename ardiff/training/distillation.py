"""What a student takes from its teacher: its outputs as targets (Kim and Rush 2016), and its weights."""

from typing import Literal

from pydantic import Field

from ardiff.core.limits import MAX_CANDIDATES
from ardiff.core.settings import Settings
from ardiff.models.request import Request
from ardiff.training.start import Start


class DistillationSettings(Settings):
    outputs: bool = True  # train on them, in place of the references
    weights: bool = True  # start from them
    beam: int = Field(default=5, ge=1, le=MAX_CANDIDATES)
    sources: int | None = Field(default=None, ge=1)  # train on a fixed random subset, for a slow teacher
    precision: Literal["auto", "fastest", "fp32", "bf16", "fp16"] = "auto"  # at which the teacher writes


class DistilJob(Settings):
    dataset: str
    teacher: str
    request: Request | None  # how the teacher writes; None if the student takes only the weights
    k: int
    sources: int | None = None
    start: Start | None = None  # the student's
