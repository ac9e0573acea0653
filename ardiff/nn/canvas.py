"""The canvas of ardiff-plus: how long it is, and what tells a position where it lies.

Shapes are those of `layers.py`, with L for the longest canvas among the rows.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.nn.layers import Memory

WAVES = 16
_REACH = 8  # positions further apart than this look alike to attention
_END_IN_SIGHT = 32  # positions


def waves(x: Tensor) -> Tensor:
    """[..., WAVES]: smooth features of numbers from 0 to 1."""
    return (x[..., None] * torch.arange(1, WAVES + 1, device=x.device) * math.pi).cos()


class Canvas(NamedTuple):
    """All that the passes over a batch of rows share."""

    inside: Tensor  # [R, L]
    columns: Tensor  # [R, L]: each position's n in eq. 7, as if its row had all N positions
    states: Tensor  # [R, L, D]
    biases: list[Tensor]  # of each layer's self-attention


class LengthPredictor(nn.Module):
    """Each source token adds its own share of the target's length."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.tensor(0.4))

    def forward(self, memory: Memory) -> Tensor:
        shares = F.softplus((memory.states.float() * self.weight).sum(-1) + self.bias)
        return (shares * (memory.bias[:, 0, 0] == 0)).sum(1)


class Places(nn.Module):
    """A position as its share of the canvas and its distance from the end, and the source at that share."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.place, self.source = nn.Linear(2 * WAVES, width, bias=False), nn.Linear(width, width, bias=False)

    def forward(self, share: Tensor, remaining: Tensor, memory: Memory) -> Tensor:
        B, S = memory.states.shape[:2]
        places = self.place(torch.cat([waves(share), waves((remaining / _END_IN_SIGHT).clamp(0, 1))], -1))
        between_start_and_end = share.view(B, -1, 1) * (memory.lengths.view(-1, 1, 1) - 2) + 0.5
        weights = (1 - (between_start_and_end - torch.arange(S, device=share.device)).abs()).clamp(min=0)
        return places + (weights @ self.source(memory.states)).view_as(places)


class Neighbours(nn.Module):
    """One layer's help against repeated and dropped words, which show only beside a neighbour."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(0.2 * torch.randn(2, width))
        distance = torch.arange(-_REACH, _REACH + 1).abs()
        self.offsets = nn.Parameter(-torch.linspace(1, 0, heads)[:, None].square() * distance)

    def forward(self, x: Tensor, inside: Tensor) -> Tensor:
        """Add the left and right neighbours' states, channel by channel."""
        around = F.pad(x * inside[..., None], (0, 0, 1, 1))
        return self.between(x, around[:, :-2], around[:, 2:])

    def between(self, x: Tensor, left: Tensor, right: Tensor) -> Tensor:
        return x.addcmul(left, self.weights[0]).addcmul(right, self.weights[1])

    def attention_bias(self, n: Tensor) -> Tensor:
        """[H, L, L], by the key's offset from the query."""
        return (
            F.embedding((n - n[:, None]).clamp(-_REACH, _REACH) + _REACH, self.offsets.T)
            .permute(2, 0, 1)
            .contiguous()
        )
