"""Inference with skipping (Algorithm 2)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ardiff.diffusion.posterior import Transition
from ardiff.nn.devices import send


class Jumps(NamedTuple):
    """The factors of each of M steps, which all batches on one grid share."""

    factors: Tensor  # [M, 3, N]: λ, μ and the noise's deviation
    noisy: list[bool]

    @classmethod
    def of(
        cls, f: Tensor, alpha_bar: Tensor, transition: Callable[[Tensor, Tensor], Transition], like: Tensor
    ) -> Self:
        """`f` [M + 1, N] holds the token timesteps at each point of the grid, and `like` is a state.

        `alpha_bar` is [T] or [T, N]. It and `f` stay on the CPU, as MPS lacks float64.
        """
        visited = alpha_bar[f] if alpha_bar.dim() == 1 else alpha_bar.gather(0, f)
        lam, mu, sigma = transition(visited[:-1], visited[1:])
        deviation = sigma.sqrt() * (f[1:] > 0)  # a token that has arrived gets no noise
        factors = torch.stack([lam, mu, deviation], 1).to(like.dtype)
        return cls(send(factors, like.device), deviation.any(1).tolist())

    def revising(self, f: Tensor, alpha_bar: Tensor) -> Self:
        """A token at timestep 0 is no longer kept, but replaced by each new prediction of it."""
        replacing = torch.zeros_like(self.factors)
        replacing[:, 1] = send(alpha_bar[0].sqrt().to(replacing.dtype), replacing.device)
        return self._replace(factors=replacing.where(send(f[1:, None] == 0, replacing.device), self.factors))

    def states(
        self,
        denoise: Callable[[Tensor, int], Tensor],
        z: Tensor,
        draw_noise: Callable[[], Tensor],
        columns: Tensor | None = None,
    ) -> Iterator[Tensor]:
        """Algorithm 2's loop: z ← λ·z + μ·ẑ_0 + √σ·ε (eq. 11), yielding z [rows, positions, d] each time.

        `z` starts as pure noise, and `denoise(z, i)` gives ẑ_0 at point i of the grid.
        On a canvas that is not N long, `columns` [rows, positions] gives each position's column of `f`.
        """
        for i, noisy in enumerate(self.noisy):
            factors = self.factors[i]
            lam, mu, deviation = (factors if columns is None else factors[:, columns])[..., None].unbind()
            z = torch.addcmul(lam * z, mu, denoise(z, i))
            if noisy:
                z.addcmul_(deviation, draw_noise())
            yield z
