"""Which noisy states a position may read, when it is predicted from the others and not from its own."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Sight(NamedTuple):
    bias: Tensor  # [R, 1, L, L], to add to attention scores
    left: Tensor  # [R, L, 1]: whether a position sees its left neighbour
    right: Tensor
    shares: Tensor  # [R, L, 1]: whether it may pass on what it has read, as it has read none of its readers

    @classmethod
    def of(cls, lateness: Tensor, inside: Tensor) -> "Sight":
        """A position sees the others that settle no later than it does. Both arguments are [R, L].

        All see the start token, which tells them nothing, so that the earliest has something to attend to.
        """
        n = torch.arange(inside.shape[1], device=inside.device)
        sees = (lateness[:, None] <= lateness[..., None]) & inside[:, None] & (n != n[:, None]) | (n == 0)
        tied = (sees & (lateness[:, None] == lateness[..., None]))[..., 1:].any(2)
        return cls(
            torch.where(sees, 0.0, -torch.inf)[:, None],
            F.pad(sees.diagonal(-1, 1, 2), (1, 0))[..., None],
            F.pad(sees.diagonal(1, 1, 2), (0, 1))[..., None],
            (~tied & (n > 0))[..., None],
        )

    def neighbours(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The states to each position's left and right, or 0 where it does not see them."""
        around = F.pad(states, (0, 0, 1, 1))
        return around[:, :-2] * self.left, around[:, 2:] * self.right
