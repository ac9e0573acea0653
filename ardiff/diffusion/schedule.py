"""Noise schedules, and the forward process (eq. 1)."""

from abc import abstractmethod

import torch
from torch import Tensor

from ardiff.core.parts import SettingsPart


class Schedule(SettingsPart):
    """The share ᾱ_t of a token's signal that is left at timestep t: z_t = √ᾱ_t·z_0 + √(1 − ᾱ_t)·ε (eq. 1).

    Its fields are its settings.
    """

    kind = "schedules"

    @abstractmethod
    def alpha_bar(self, T: int) -> Tensor:
        """ᾱ [T] for the timesteps 0 … T − 1, in float64, within (0, 1) and never rising."""

    def checked(self, T: int) -> Tensor:
        alpha_bar = torch.as_tensor(self.alpha_bar(T), dtype=torch.float64)
        if alpha_bar.shape != (T,):
            raise ValueError(f"alpha_bar({T}) has the shape {list(alpha_bar.shape)}. Return {T} values.")
        wrong = ~((alpha_bar > 0) & (alpha_bar < 1))
        wrong[1:] |= alpha_bar.diff() > 0
        if wrong.any():
            t = int(wrong.nonzero()[0])
            raise ValueError(
                f"alpha_bar is {alpha_bar[t]:g} at timestep {t}. Keep it above 0, below 1 and never rising."
            )
        return alpha_bar


def add_noise(z_0: Tensor, alpha_bar: Tensor, noise: Tensor) -> Tensor:
    """Eq. 1: z_t = √ᾱ·z_0 + √(1 − ᾱ)·ε, with z_0 and ε [..., d] and each token's own ᾱ [...]."""
    alpha_bar = alpha_bar[..., None]
    return alpha_bar.sqrt() * z_0 + (1 - alpha_bar).sqrt() * noise


def rescaled(alpha_bar: Tensor, factor: float) -> Tensor:
    """The schedule whose signal-to-noise ratio ᾱ / (1 − ᾱ) is lower by `factor`² (Gao et al. 2024)."""
    return alpha_bar / (alpha_bar + factor**2 * (1 - alpha_bar))
