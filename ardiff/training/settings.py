"""How a model is trained. Every budget is in steps, never in seconds."""

import math
from typing import Literal

from pydantic import Field

from ardiff.core.settings import Settings


class ValidationSettings(Settings):
    every: int = Field(default=1000, ge=1)  # and after the last step
    sources: int = Field(default=200, ge=1)
    steps: int = Field(default=20, ge=1)
    # Picks the weights that are kept. `auto` is rouge if all scoring protocols are for summaries.
    metric: Literal["auto", "bleu", "chrf", "rouge"] = "auto"


class TrainingSettings(Settings):
    steps: int = Field(default=10_000, ge=0, le=10**9)  # optimiser steps; 0 takes its start as it is
    batch_size: int = Field(default=64, ge=1, le=10**6)  # pairs a step, over all processes
    # The most pairs in one pass; more are accumulated. Long pairs take smaller passes by themselves.
    micro_batch_size: int | None = Field(default=None, ge=1)
    freeze_encoder: bool = False  # with its embeddings. For a model that starts from trained weights.
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    warmup_steps: int = Field(default=0, ge=0)
    weight_decay: float = Field(default=0.0, ge=0)
    clip_norm: float | None = Field(default=None, gt=0)
    ema_decay: float = Field(default=0.0, ge=0, lt=1)  # 0 validates and keeps the weights themselves
    precision: Literal["auto", "fastest", "fp32", "bf16", "fp16"] = "auto"
    compile: bool = False  # on CUDA only, since it gains nothing on a CPU
    validation: ValidationSettings = ValidationSettings()

    def rate_at(self, step: int) -> float:
        """The learning rate of step 0, 1, …: a linear warm-up, then the schedule."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        done = (step - self.warmup_steps) / (self.steps - self.warmup_steps)
        shares = {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return self.learning_rate * shares[self.schedule]
