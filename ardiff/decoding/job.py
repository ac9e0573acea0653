"""The pools that one model has to decode."""

import random

from ardiff.core.settings import Settings
from ardiff.models.request import Request


def subset(total: int, wanted: int | None) -> list[int]:
    """The first `wanted` places of one fixed shuffle, so that a smaller subset lies within a larger one."""
    draws = random.Random(0)  # only `random()` is promised to stay the same across Python versions
    return sorted(range(total), key=lambda _: draws.random())[:wanted]


class PoolJob(Settings):
    split: str  # valid, test or test-<name>
    sources: int | None  # None for all
    request: Request
    k: int
    variant: str | None = None  # the decoding settings that an experiment changed, as key=value,…

    @property
    def ranked(self) -> bool:
        return self.request.ranked

    @property
    def name(self) -> str:
        """The same for every k that one pool serves."""
        parts = {"steps": self.request.steps, "width": self.k if self.ranked else None, "n": self.sources}
        words = [self.split, self.request.sampler.name, *(f"{key}{v}" for key, v in parts.items() if v)]
        return "-".join(filter(None, [*words, self.variant]))


class DecodeJob(Settings):
    dataset: str
    pools: list[PoolJob]
    trajectories: list[PoolJob]
    repeats: list[str] = []  # those that `seeds` adds, which this stage finishes if DVC does not know of them
