"""The square-root noise schedule and the forward process (eq. 1)."""

import torch
from torch import Tensor


def sqrt_schedule(T: int) -> Tensor:
    """ᾱ[0 … T − 1] in float64. The curve ends below zero, hence the cap on β."""
    g = 1 - (torch.arange(T + 1, dtype=torch.float64) / T + 1e-4).sqrt()
    beta = (1 - g[1:] / g[:-1]).clamp(max=0.999)
    return (1 - beta).cumprod(0)


def add_noise(z_0: Tensor, alpha_bar: Tensor, noise: Tensor) -> Tensor:
    """Eq. 1: z_t = √ᾱ·z_0 + √(1 − ᾱ)·ε, with z_0 and ε [..., d] and each token's own ᾱ [...]."""
    alpha_bar = alpha_bar[..., None]
    return alpha_bar.sqrt() * z_0 + (1 - alpha_bar).sqrt() * noise


def rescaled(alpha_bar: Tensor, factor: float) -> Tensor:
    """The schedule whose signal-to-noise ratio ᾱ / (1 − ᾱ) is lower by `factor`² (Gao et al. 2024)."""
    return alpha_bar / (alpha_bar + factor**2 * (1 - alpha_bar))
