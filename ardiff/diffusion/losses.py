"""What a continuous diffusion model learns from. R counts rows, L positions, and d is the embedding size."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.diffusion.schedule import add_noise
from ardiff.nn.cross_entropy import weighted_nll


class Codes(NamedTuple):
    """How tokens become vectors, and how vectors become tokens again."""

    embed: Callable[[Tensor], Tensor]
    read_out_table: Tensor  # [V, d]
    read_out_bias: Tensor  # [V]


class Draws(NamedTuple):
    """The chance in one training step."""

    f: Tensor  # [R, L] or [R, 1]: each token's timestep, f(n, t)
    alpha_bar_f: Tensor  # ᾱ at those timesteps
    embedding_noise: Tensor  # [R, L, d]
    noise: Tensor  # [R, L, d]


def embedding_loss(
    denoise: Callable[[Tensor], Tensor],
    codes: Codes,
    tokens: Tensor,
    weights: Tensor,
    alpha_bar: Tensor,
    draws: Draws,
) -> tuple[Tensor, Tensor]:
    """Eq. 8: Σ weight · (‖g(z_t) − z_0‖² + prior term − log p(y | z_0)), and the squared errors [R, L].

    `denoise` is g, `tokens` [R, L] are the target y, and `alpha_bar` [T] is the noise schedule.
    """
    embedded = codes.embed(tokens)
    z_0 = embedded + (1 - alpha_bar[0]).sqrt() * draws.embedding_noise
    z_t = add_noise(z_0, draws.alpha_bar_f, draws.noise)

    # A token that has arrived, at timestep 0, is held to its exact embedding.
    wanted = torch.where(draws.f[..., None] == 0, embedded, z_0)
    error = (denoise(z_t) - wanted).square().mean(-1)
    prior = alpha_bar[-1] * z_0.square().mean(-1)  # what is left of z_0 at the last timestep should be 0
    rounding = weighted_nll(z_0, codes.read_out_table, codes.read_out_bias, tokens, weights)
    return ((error + prior) * weights).sum() + rounding, error


def on_sphere(embeddings: Tensor) -> Tensor:
    """Each at the norm √d. Left free, they would grow until no noise could hide them."""
    return F.normalize(embeddings) * embeddings.shape[1] ** 0.5


def token_loss(
    classify: Callable[[Tensor], Tensor],
    codes: Codes,
    tokens: Tensor,
    weights: Tensor,
    alpha_bar_f: Tensor,
    noise: Tensor,
) -> Tensor:
    """Σ weight · −log p(y | z_t), in place of eq. 8 (Dieleman et al. 2022).

    The read-out table holds the embeddings, `on_sphere`, and makes logits of what `classify` returns.
    """
    z_t = add_noise(F.embedding(tokens, codes.read_out_table), alpha_bar_f, noise)
    return weighted_nll(classify(z_t), codes.read_out_table, codes.read_out_bias, tokens, weights)
