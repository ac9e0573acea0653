"""DINOISER (Ye et al. 2023): never train on noise so slight that an embedding gives its token away.

The state is z = √(1 − t²)·z_0 + t·ε. Training draws t between 1 and the floor √(δ² / (1 + δ²)), where δ²
is the mean squared distance from an embedding to its nearest neighbour, divided by the embedding size.
"""

import torch.nn.functional as F
from torch import Tensor

from ardiff.diffusion.clipping import noise_floor
from ardiff.diffusion.schedule import add_noise
from ardiff.families.shared.predicted_length import PredictedLength
from ardiff.families.shared.spherical import Spherical
from ardiff.models.interfaces import VariancePreserving
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.lengths import inner_lengths
from ardiff.nn.randomness import RowNoise


class Dinoiser(Spherical, PredictedLength, VariancePreserving):
    label = "DINOISER"
    default_sampler = "cedi"

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        cost = super().cost(blueprint, V, S, N)
        return cost._replace(extra_training=3 * cost.decoder)  # both passes have gradients

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """Squared error plus rounding NLL, once without a draft and once with the first prediction."""
        (tokens, inside), table = self.training_canvas(batch.target), self.read_out_table
        memory, z_0 = self.fold(self.encode(batch), 2 * tokens.shape[1]), F.embedding(tokens, table)
        floor = noise_floor(table.detach())
        t = floor + (1 - floor) * noise.uniform()
        z = add_noise(z_0, 1 - t[:, None].square(), noise.normal(*z_0.shape[1:]))
        first = self.denoise(z, t, None, inside, memory)
        second = self.denoise(z, t, first.detach(), inside, memory)
        errors = ((first - z_0).square() + (second - z_0).square()).mean(-1)
        weights = inside / inside.sum(1, keepdim=True)
        rounding = weighted_nll(z_0, table, self.output_bias, tokens, weights)
        return (errors * weights).sum() + 2 * rounding + self.length.loss(memory, inner_lengths(batch.target))
