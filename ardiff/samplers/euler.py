"""Euler's method on the probability flow dz/dt = (z − ẑ_0) / t, as CDCD decodes (Dieleman et al. 2022)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import Field

from ardiff.models.interfaces import VarianceExploding
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.randomness import RowNoise


class Euler(Sampler):
    needs = VarianceExploding
    label = "Euler"

    # Below 1, the path starts nearer to the middle, and ends at likelier and less varied texts.
    initial_noise: float = Field(default=1.0, ge=0, le=10)

    def prepare(self, model: VarianceExploding, request: Request) -> Run:
        begin, grid = model.guesser(request), model.time_grid(request.steps or 1)

        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            epsilon, guess = begin(encoded, noise)
            z = self.initial_noise * grid[0] * epsilon
            for number, (t, s) in enumerate(pairwise(grid), 1):
                z_0, tokens, logits = guess(z, t)
                z = z + (s - t) * (z - z_0) / t
                yield Step(number, tokens, logits)

        return run
