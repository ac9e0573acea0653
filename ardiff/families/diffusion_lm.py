"""Diffusion-LM (Li et al. 2022), with the encoder and the length beam that DINOISER's authors gave it."""

from torch import Tensor

from ardiff.diffusion.losses import Draws, embedding_loss
from ardiff.families.shared.discrete_time import DiscreteTime
from ardiff.families.shared.predicted_length import PredictedLength
from ardiff.models.model import Batch
from ardiff.nn.lengths import inner_lengths
from ardiff.nn.randomness import RowNoise


class DiffusionLm(DiscreteTime, PredictedLength):
    label = "Diffusion-LM"
    default_sampler = "skip"
    self_conditioned = False

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        tokens, inside = self.training_canvas(batch.target)
        T, L, d = len(self.alpha_bar), tokens.shape[1], self.embedding.embedding_dim
        memory, t = self.fold(self.encode(batch), L), noise.integers(T)

        draws = Draws(t[:, None], self.alpha_bar[t, None], noise.normal(L, d), noise.normal(L, d))

        def denoise(z_t: Tensor) -> Tensor:
            return self.denoise(z_t, t / T, None, inside, memory)

        weights = inside / inside.sum(1, keepdim=True)
        loss, _ = embedding_loss(denoise, self.codes, tokens, weights, self.alpha_bar, draws)
        return loss + self.length.loss(memory, inner_lengths(batch.target))
