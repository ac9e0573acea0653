"""Diffusion over T timesteps that all positions share, for the samplers of `Denoiser`."""

from collections.abc import Callable

import torch
from torch import Tensor

from ardiff.diffusion.timestep import skip_grid
from ardiff.families.shared.added_time import AddedTime
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Denoiser, Denoising
from ardiff.models.model import Blueprint
from ardiff.models.request import Request
from ardiff.nn.devices import send
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import NearestToken


class DiscreteTime(AddedTime, Denoiser):
    noise_schedule = "sqrt"
    unused_network_keys = ()

    alpha_bar: Tensor

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.register_buffer("alpha_bar", blueprint.tables["alpha_bar"].float(), persistent=False)

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int:
        return blueprint.architecture.network.timesteps - 1

    def decoding_schedule(self) -> Tensor:
        """As `Denoising.alpha_bar`."""
        return self.blueprint.tables["alpha_bar"]

    def denoiser(self, request: Request) -> Callable[[Memory, RowNoise], Denoising]:
        T, N, d = len(self.alpha_bar), self.architecture.target_length, self.embedding.embedding_dim
        grid, alpha_bar = torch.tensor(skip_grid(T, request.steps or 1)), self.decoding_schedule()
        timesteps, times = grid[:, None].expand(-1, N), send(grid / T, self.device)
        guesser, read = self.canvas_guesser(request), self.reader()
        nearest = NearestToken(self.embedding.weight)

        def begin(memory: Memory, noise: RowNoise) -> Denoising:
            inside = self.decoding_canvas(memory, noise, request)
            guess, L = guesser(memory, inside), inside.shape[1]

            def predict(z: Tensor, i: int, rounded: bool) -> Tensor:
                z_0 = guess(z, times[i]).z_0
                return self.embedding(nearest(z_0)) if rounded else z_0

            return Denoising(
                alpha_bar=alpha_bar,
                timesteps=timesteps,
                columns=torch.arange(L, device=self.device).expand(inside.shape),
                draw_noise=lambda: noise.normal(L, d),
                predict=predict,
                tokens=lambda z: read(z, z, inside).tokens(),
                logits=lambda z: read(z, z, inside).logits(),
                reads_noise=True,
            )

        return begin
