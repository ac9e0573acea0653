"""CDCD (Dieleman et al. 2022): classify noisy embeddings, at the times where the loss changes most.

The state is z = z_0 + t·ε, which the network reads scaled to unit variance. The loss is the cross-entropy
of the tokens alone.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.diffusion.time_warp import TimeWarp
from ardiff.families.shared.spherical import Spherical
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Infilling, VarianceExploding
from ardiff.models.model import Batch, Blueprint
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import expect, rows_at_once

_SMALLEST_TIME, _LARGEST_TIME = 1.0, 300.0
_TUNED_SIZE = 256  # a longer embedding survives more noise, so those times are for this size


class Cdcd(Spherical, VarianceExploding, Infilling):
    label = "CDCD"
    default_sampler = "euler"

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        scale = (self.embedding.embedding_dim / _TUNED_SIZE) ** 0.5
        self.warp = TimeWarp(scale * _SMALLEST_TIME, scale * _LARGEST_TIME)

    def classify(self, z: Tensor, t: Tensor, draft: Tensor | None, inside: Tensor, memory: Memory) -> Tensor:
        """h [R, N, d], where h·embeddingsᵀ + bias are the tokens' logits."""
        unit_variance = z * (1 + t.square()).rsqrt()[:, None, None]
        return self.denoise(unit_variance, self.warp.share(t), draft, inside, memory)

    def predict(
        self, z: Tensor, t: Tensor, draft: Tensor | None, inside: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor]:
        """ẑ_0 is the mean of the embeddings, weighted by their probabilities."""
        h = self.classify(z, t, draft, inside, memory)
        return expect(h.flatten(0, 1), self.read_out_table, self.output_bias)[0].view(h.shape), h

    def token_states(self) -> Tensor:
        return self.read_out_table

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        (tokens, inside), table = self.training_canvas(batch.target), self.read_out_table
        N, t = tokens.shape[1], self.warp.times(noise.uniform())
        memory = self.fold(self.encode(batch), 2 * N)
        z = F.embedding(tokens, table) + t[:, None, None] * noise.normal(N, table.shape[1])
        with torch.no_grad():
            draft = self.predict(z, t, None, inside, memory)[0] * (noise.uniform(1, 1) < 0.5)
        h = self.classify(z, t, draft, inside, memory)
        if self.training:
            self.warp.record(t, self._row_losses(h, table, tokens))
        return weighted_nll(h, table, self.output_bias, tokens, inside / N)

    @torch.no_grad()
    def _row_losses(self, h: Tensor, table: Tensor, tokens: Tensor) -> Tensor:
        """[R]. `weighted_nll` gives only their sum."""
        rows = rows_at_once(table)
        parts = zip(h.flatten(0, 1).split(rows), tokens.flatten().split(rows), strict=True)
        losses = [
            F.cross_entropy(F.linear(x, table, self.output_bias), y, reduction="none") for x, y in parts
        ]
        return torch.cat(losses).view(tokens.shape).mean(1)

    def tallies(self) -> list[Tensor]:
        return [self.warp.losses.newest]

    def after_step(self, step: int, steps: int) -> None:
        self.warp.refit()

    def time_grid(self, steps: int) -> Tensor:
        return self.warp.times(torch.linspace(1, 0, steps + 1, device=self.device))
