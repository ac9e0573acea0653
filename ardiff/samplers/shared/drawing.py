"""Drawing one token after another, which the samplers `top-k`, `nucleus` and `typical` share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import NextToken, Stepper
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.randomness import RowNoise
from ardiff.samplers.shared.search import Frame

_COLDEST = 1e-6


def _stable_order(keys: Tensor) -> Tensor:
    """argsort of each row. NumPy sorts integers ten times as fast, and a float's bits sort as it does."""
    if keys.device.type != "cpu" or keys.dtype != torch.float32 or not (keys >= 0).all():
        return keys.argsort(dim=1, stable=True)
    packed = keys.abs().view(torch.int32).long() << 32 | torch.arange(keys.shape[1])
    packed.numpy().sort(1)
    return packed & 0xFFFFFFFF


def first_mass(p: Tensor, order: Tensor, mass: float) -> tuple[Tensor, Tensor]:
    """The tokens by rising `order`, with no probability left for those after the first `mass`."""
    tokens = _stable_order(order)
    p = p.gather(1, tokens)
    return tokens, p * (p.cumsum(1) - p < mass)


class Drawing(Sampler):
    needs = NextToken

    temperature: float = Field(default=1.0, ge=0, le=100)  # it divides the logits before any are cut off

    @abstractmethod
    def truncate(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens that each row may draw, and their probabilities before renormalising."""

    def draw(self, step: Stepper, frame: Frame, noise: RowNoise) -> Tensor:
        """[rows, length] tokens, each row drawn from its own noise."""
        last = torch.full_like(noise.keys, frame.start)
        ended = torch.zeros_like(last, dtype=torch.bool)
        output = last.new_full((len(last), frame.length), PAD)
        for position in range(frame.length):
            log_p = step(last, None)
            if self.temperature != 1:
                log_p = (log_p / max(self.temperature, _COLDEST)).log_softmax(1)
            tokens, p = self.truncate(log_p)
            total = p.cumsum(1)
            choice = (total < noise.uniform(1) * total[:, -1:]).sum(1, keepdim=True)
            output[:, position] = last = tokens.gather(1, choice)[:, 0].masked_fill(ended, PAD)
            ended |= last == frame.end
            if ended.all():
                break
        return output

    def prepare(self, model: Any, request: Request) -> Run:
        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            drawn = self.draw(model.stepper(encoded, k), Frame.of(model), noise)
            yield Step(drawn.shape[1], lambda: drawn, passes=(drawn != PAD).sum(1))

        return run
