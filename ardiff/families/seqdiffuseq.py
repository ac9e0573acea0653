"""SeqDiffuSeq (Yuan et al. 2022): self-conditioning, and a learned noise schedule for each position."""

import torch
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.diffusion.adaptive_schedule import AdaptiveSchedule
from ardiff.diffusion.losses import Draws, embedding_loss
from ardiff.families.shared.discrete_time import DiscreteTime
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Infilling
from ardiff.models.model import Batch, Blueprint
from ardiff.nn.randomness import RowNoise

_RELEASED_INTERVAL = 20_000
_INTERVALS_IN_A_SHORT_RUN = 6
_INTERVALS_BEFORE_THE_FIRST_FIT = 3


class SeqDiffuSeq(DiscreteTime, Infilling):
    label = "SeqDiffuSeq"
    default_sampler = "ancestral"

    class Options(DiscreteTime.Options):
        # Updates between fits of the schedule. By default a sixth of the run, and at most 20,000.
        refit_every: int | None = Field(default=None, ge=1)

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.schedule = AdaptiveSchedule(self.alpha_bar, self.architecture.target_length)

    def token_states(self) -> Tensor:
        return self.embedding.weight

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        tokens, inside = self.training_canvas(batch.target)
        T, N, d = len(self.alpha_bar), tokens.shape[1], self.embedding.embedding_dim
        memory, t = self.fold(self.encode(batch), 2 * N), noise.integers(T)

        draws = Draws(t[:, None], self.schedule.alpha_bar[t], noise.normal(N, d), noise.normal(N, d))

        def denoise(z_t: Tensor) -> Tensor:
            with torch.no_grad():
                draft = self.denoise(z_t, t / T, None, inside, memory) * (noise.uniform(1, 1) < 0.5)
            return self.denoise(z_t, t / T, draft, inside, memory)

        loss, errors = embedding_loss(denoise, self.codes, tokens, inside / N, self.alpha_bar, draws)
        if self.training:
            self.schedule.record(t, errors, tokens != PAD)
        return loss

    def tallies(self) -> list[Tensor]:
        return [self.schedule.losses.newest]

    def after_step(self, step: int, steps: int) -> None:
        self.schedule.losses.keep()
        every = self.options.refit_every or min(_RELEASED_INTERVAL, -(-steps // _INTERVALS_IN_A_SHORT_RUN))
        # Counting from 0, a fit follows a round number of updates by one, so validation seldom meets a
        # schedule that the network has not trained on.
        if step % every == 0 and _INTERVALS_BEFORE_THE_FIRST_FIT * every <= step < steps - 1:
            self.schedule.refit()

    def decoding_schedule(self) -> Tensor:
        return self.schedule.alpha_bar.cpu().double()
