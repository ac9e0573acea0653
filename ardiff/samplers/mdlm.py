"""Masked diffusion (MDLM, Sahoo et al. 2024): tokens are revealed at random times, and never change again."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ardiff.nn.randomness import RowNoise
from ardiff.samplers.shared.unmasking import Fill, Unmasking


class Mdlm(Unmasking):
    label = "MDLM"

    def unmask(
        self, fill: Fill, tokens: Tensor, inner: Tensor, steps: int, noise: RowNoise
    ) -> Iterator[tuple[Tensor, Tensor]]:
        # A step from t to s reveals a mask with the chance (t − s) / t, which makes all steps equally likely.
        turns = (noise.uniform(tokens.shape[1]) * steps).long().where(inner, -1)
        scores = torch.zeros(tokens.shape, device=tokens.device)
        for step in range(steps):
            revealed = turns == step
            sureness, filled = fill(tokens, turns >= step, revealed)
            scores, tokens = sureness.where(revealed, scores), filled.where(revealed, tokens)
            yield tokens, scores
