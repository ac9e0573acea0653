"""A canvas that is exactly as long as its text, whose length a classifier predicts."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import MAX_TOKENS, PAD
from ardiff.families.shared.added_time import AddedTime
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Blueprint
from ardiff.models.request import Request
from ardiff.nn.devices import bucket
from ardiff.nn.layers import Memory
from ardiff.nn.lengths import LengthClassifier
from ardiff.nn.randomness import RowNoise


class PredictedLength(AddedTime):
    """The canvas holds the text and its end token. The family's loss must add that of `length`."""

    class Decoding(AddedTime.Decoding):
        length_beam: int = Field(default=10, ge=1, le=MAX_TOKENS)  # the lengths that candidates take in turn

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        width = self.architecture.network.width
        self.length = LengthClassifier(width, self.architecture.target_length)
        # Noise hides the end token, and attention alone is slow to learn where the canvas stops.
        self.last_position = nn.Parameter(torch.randn(width))

    @classmethod
    def canvas_length(cls, blueprint: Blueprint, N: float) -> float:
        return N

    def training_canvas(self, target: Tensor) -> tuple[Tensor, Tensor]:
        return target[:, 1:], target[:, 1:] != PAD

    def decoding_canvas(self, memory: Memory, noise: RowNoise, request: Request) -> Tensor:
        likeliest = self.length.likeliest(memory)[:, : request.family["length_beam"]]
        candidates = noise.first + torch.arange(len(noise) // len(likeliest), device=self.device)
        lengths = likeliest[:, candidates % likeliest.shape[1]].flatten() + 1
        L = bucket(int(lengths.max()), self.architecture.target_length, self.device)
        return torch.arange(L, device=self.device) < lengths[:, None]

    def lay_out(self, inside: Tensor) -> tuple[Tensor, Tensor | None]:
        last = inside & ~F.pad(inside[:, 1:], (0, 1))
        positions = self.positions.weight[: inside.shape[1]] + last[..., None] * self.last_position
        return positions, torch.where(inside, 0.0, -torch.inf)[:, None, None]
