"""One reverse step from timestep t to an earlier s: z_s ~ N(λ·z_t + μ·ẑ_0, σ·I) (eq. 11)."""

from typing import NamedTuple

import torch
from torch import Tensor


class Transition(NamedTuple):
    """The factors of z_s = λ·z_t + μ·ẑ_0 + √σ·ε. Each has the shape of the ᾱ that it was made from."""

    lam: Tensor
    mu: Tensor
    sigma: Tensor  # a variance


def skip_transition(alpha_bar_t: Tensor, alpha_bar_s: Tensor) -> Transition:
    """Eq. 12, with σ as Appendix A derives it: the printed 1 − α_t holds only for a single step."""
    ratio = alpha_bar_t / alpha_bar_s
    return Transition(
        lam=ratio.sqrt() * (1 - alpha_bar_s) / (1 - alpha_bar_t),
        mu=alpha_bar_s.sqrt() * (1 - ratio) / (1 - alpha_bar_t),
        sigma=(1 - ratio) * (1 - alpha_bar_s) / (1 - alpha_bar_t),
    )


def ddim_transition(alpha_bar_t: Tensor, alpha_bar_s: Tensor) -> Transition:
    """DDIM with η = 0: carry over the noise that z_t and ẑ_0 imply, and add none."""
    lam = ((1 - alpha_bar_s) / (1 - alpha_bar_t)).sqrt()
    return Transition(lam, alpha_bar_s.sqrt() - lam * alpha_bar_t.sqrt(), torch.zeros_like(lam))
