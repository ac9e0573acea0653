"""RDM's sampler (Zheng et al. 2023): score every position afresh at each step, and mask the least sure."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ardiff.nn.masks import lowest
from ardiff.nn.randomness import RowNoise
from ardiff.samplers.shared.unmasking import Fill, Unmasking


class Rdm(Unmasking):
    label = "RDM"

    def unmask(
        self, fill: Fill, tokens: Tensor, inner: Tensor, steps: int, noise: RowNoise
    ) -> Iterator[tuple[Tensor, Tensor]]:
        masked, lengths = inner, inner.sum(1)
        scores = torch.zeros(tokens.shape, device=tokens.device)
        for step in range(1, steps + 1):
            fresh, filled = fill(tokens, masked, inner)
            scores, tokens = fresh.where(masked, scores), filled.where(masked, tokens)
            share = math.cos(math.pi / 2 * step / steps)
            masked = lowest(fresh.masked_fill(~inner, torch.inf), (lengths * share).long())
            yield tokens, scores
