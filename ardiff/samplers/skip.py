"""The paper's sampler (Algorithm 2): jump several timesteps at once, by the forward process's posterior."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from torch import Tensor

from ardiff.diffusion.posterior import Transition, skip_transition
from ardiff.diffusion.skipping import Jumps
from ardiff.models.interfaces import Denoiser
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.randomness import RowNoise


class Skip(Sampler):
    """From pure noise, repeat z ← λ·z + μ·ẑ_0 + √σ·ε (eq. 11). The loop itself is `Jumps.states`."""

    needs = Denoiser
    label = "skipping"

    round_every_step: bool = True  # snap each prediction to a token's embedding

    def transition(self, alpha_bar_t: Tensor, alpha_bar_s: Tensor) -> Transition:
        """λ, μ and σ of each token's step from timestep t to an earlier s (eq. 12). All are [steps, N]."""
        return skip_transition(alpha_bar_t, alpha_bar_s)

    def prepare(self, model: Denoiser, request: Request) -> Run:
        begin = model.denoiser(request)
        known: tuple[Tensor, Tensor, Jumps] | None = None  # the last batch's grid, schedule and jumps

        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            nonlocal known
            batch = begin(encoded, noise)

            def predict(z: Tensor, i: int) -> Tensor:
                return batch.predict(z, i, self.round_every_step)

            def step(number: int, z: Tensor) -> Step:
                return Step(number, partial(batch.tokens, z), partial(batch.logits, z))

            start = batch.draw_noise()
            if batch.reads_noise:
                yield step(0, start)
            if known is None or known[0] is not batch.timesteps or known[1] is not batch.alpha_bar:
                jumps = Jumps.of(batch.timesteps, batch.alpha_bar, self.transition, start)
                if batch.revises:
                    jumps = jumps.revising(batch.timesteps, batch.alpha_bar)
                known = batch.timesteps, batch.alpha_bar, jumps
            states = known[2].states(predict, start, batch.draw_noise, batch.columns)
            yield from (step(number, z) for number, z in enumerate(states, 1))

        return run
