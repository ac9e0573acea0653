"""Mask-predict (Ghazvininejad et al. 2019): fill every mask, then mask the least sure tokens again."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ardiff.nn.masks import lowest
from ardiff.nn.randomness import RowNoise
from ardiff.samplers.shared.unmasking import Fill, Unmasking


class MaskPredict(Unmasking):
    def unmask(
        self, fill: Fill, tokens: Tensor, inner: Tensor, steps: int, noise: RowNoise
    ) -> Iterator[tuple[Tensor, Tensor]]:
        masked, lengths, longest = inner, inner.sum(1), tokens.shape[1] - 2
        scores = torch.zeros(tokens.shape, device=tokens.device)
        for left in reversed(range(steps)):
            sureness, filled = fill(tokens, masked, masked)
            scores, tokens = sureness.where(masked, scores), filled.where(masked, tokens)
            yield tokens, scores
            if longest * left < steps:  # no row would have a mask
                break
            masked = lowest(scores.masked_fill(~inner, torch.inf), lengths * left // steps)
