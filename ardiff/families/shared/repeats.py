"""Positions that are written at once often give one word twice. But so do "1100" and "had had"."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.models.model import Pairs

_PAIRS_AT_ONCE = 1024
_TYPOS = 1e-3  # up to this share of a token's uses; any large corpus has a few of "the the"


def _repeats(tokens: Tensor) -> Tensor:
    """[R, N]: the tokens that equal the one before them."""
    return (tokens.diff(prepend=torch.zeros_like(tokens[:, :1])) == 0) & (tokens != PAD)


class Repeats(nn.Module):
    """A repeat is taken for a slip only if neither the training targets nor the source speak for it."""

    doubled: Tensor  # [vocabulary]: the tokens that follow themselves in the training targets

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.register_buffer("doubled", torch.zeros(vocabulary, dtype=torch.bool))
        self.register_load_state_dict_pre_hook(Repeats._keep_if_not_stored)

    def _keep_if_not_stored(self, stored: dict[str, Tensor], prefix: str, *_: Any) -> None:
        """The models of earlier releases have no such record."""
        stored.setdefault(f"{prefix}doubled", self.doubled.clone())

    def learn(self, pairs: Pairs) -> None:
        indices, V = np.arange(len(pairs.target_lengths)), len(self.doubled)
        uses, repeated = torch.zeros(2, V, dtype=torch.long)
        for first in indices[::_PAIRS_AT_ONCE]:
            target = torch.from_numpy(pairs.padded(indices[first : first + _PAIRS_AT_ONCE])[1])
            uses += target.flatten().bincount(minlength=V)
            repeated += target[_repeats(target)].bincount(minlength=V)
        # A model that trains on from another keeps what that one has read.
        self.doubled |= (repeated > _TYPOS * uses).to(self.doubled.device)

    def merged(self, tokens: Tensor, source: Tensor) -> Tensor:
        """`tokens` [B·k, N], with padding in place of each slip."""
        # Any repeat in the source counts, since its translation repeats another token.
        asked_for = _repeats(source).any(1, keepdim=True).repeat_interleave(len(tokens) // len(source), 0)
        return tokens.masked_fill(_repeats(tokens) & ~self.doubled[tokens] & ~asked_for, PAD)
