"""CeDi (Ye et al. 2023): tell the network that there is more noise than there is, so it trusts the source.

With the true time t and the told time τ, a step takes ε̂ = (z − √(1 − τ²)·ẑ_0) / τ, and moves to
z = √(1 − t²)·ẑ_0 + t·ε̂ at the next t.
"""

from collections.abc import Iterator
from typing import Any

import torch
from pydantic import Field

from ardiff.models.interfaces import VariancePreserving
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.devices import send
from ardiff.nn.randomness import RowNoise

_LAST_TIME = 0.001


class Cedi(Sampler):
    needs = VariancePreserving
    label = "CeDi"

    # Where the clock that the network sees ends. At 0.001 it shows the true time, and this is DDIM.
    last_told_time: float = Field(default=0.99, ge=_LAST_TIME, le=1)

    def prepare(self, model: Any, request: Request) -> Run:
        begin, steps = model.guesser(request), request.steps or 1
        told = send(torch.linspace(1, self.last_told_time, steps + 1)[:-1], model.device)
        following = send(torch.linspace(1, _LAST_TIME, steps + 1)[1:], model.device)

        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            z, guess = begin(encoded, noise)
            for number, (tau, t) in enumerate(zip(told, following, strict=True), 1):
                z_0, tokens, logits = guess(z, tau)
                epsilon = (z - (1 - tau**2).sqrt() * z_0) / tau
                z = (1 - t**2).sqrt() * z_0 + t * epsilon
                yield Step(number, tokens, logits)

        return run
