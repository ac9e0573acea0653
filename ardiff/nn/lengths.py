"""The target's length, for families that must know it before they write: a classifier, and a beam."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.nn.layers import Memory

LENGTH_LOSS_WEIGHT = 0.1


def inner_lengths(tokens: Tensor) -> Tensor:
    """[R]: how many tokens stand between each row's start and end tokens."""
    return (tokens != PAD).sum(1) - 2


class LengthClassifier(nn.Linear):
    """Class i is i tokens between the start and end tokens. It reads the source's start token."""

    def __init__(self, width: int, target_length: int) -> None:
        super().__init__(width, target_length - 1)

    def loss(self, memory: Memory, lengths: Tensor) -> Tensor:
        """Summed over the rows, and weighted to be added to a loss per token."""
        return LENGTH_LOSS_WEIGHT * F.cross_entropy(self(memory.states[:, 0]), lengths, reduction="sum")

    def likeliest(self, memory: Memory) -> Tensor:
        """[B, lengths]: every length but 0, the likeliest first."""
        return self(memory.states[:, 0])[:, 1:].argsort(dim=1, descending=True) + 1


def length_beam(likeliest: Tensor, k: int) -> Tensor:
    """[B·k]: each source's k likeliest lengths. They repeat if there are fewer than k."""
    return likeliest[:, torch.arange(k, device=likeliest.device) % likeliest.shape[1]].flatten()


def best_first(scores: Tensor, k: int) -> Tensor:
    """[B·k]: the rows' numbers, with each source's k in the order of their `scores` [B·k]."""
    order = scores.view(-1, k).argsort(dim=1, descending=True, stable=True)
    return (order + torch.arange(0, len(scores), k, device=scores.device)[:, None]).flatten()
