"""Diffusion in continuous time, over embeddings that all have the norm √d."""

from collections.abc import Callable

from torch import Tensor, nn

from ardiff.diffusion.losses import on_sphere
from ardiff.families.shared.added_time import AddedTime
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import ContinuousTime, Guesser
from ardiff.models.model import Blueprint
from ardiff.models.request import Request
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise

_MOST_STEPS = 1000


class Spherical(AddedTime, ContinuousTime):
    unused_network_keys = ("timesteps",)

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        nn.init.normal_(self.embedding.weight, std=0.1)  # only directions count, and short vectors turn fast

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int:
        return _MOST_STEPS

    @property
    def read_out_table(self) -> Tensor:
        """The embeddings as the diffusion sees them."""
        return on_sphere(self.embedding.weight)

    def guesser(self, request: Request) -> Callable[[Memory, RowNoise], tuple[Tensor, Guesser]]:
        guesser = self.canvas_guesser(request)

        def begin(memory: Memory, noise: RowNoise) -> tuple[Tensor, Guesser]:
            inside = self.decoding_canvas(memory, noise, request)
            return noise.normal(inside.shape[1], self.embedding.embedding_dim), guesser(memory, inside)

        return begin
