"""From vectors back to tokens, a few rows at a time so that no rows × vocabulary table is ever whole."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.nn.linear import linear

_BLOCK = 64


def rows_at_once(table: Tensor) -> int:
    scores = 2**19 if table.device.type == "cpu" else 2**26  # on a CPU, what stays in cache
    return max(1, scores // len(table) // 32) * 32


class BestToken:
    """argmax over tokens v of z·table[v] + bias[v]."""

    def __init__(self, table: Tensor, bias: Tensor) -> None:
        # The bias becomes one more column, which saves a pass over the scores.
        spare = -len(table) % _BLOCK
        bias = F.pad(bias, (0, spare), value=torch.finfo(bias.dtype).min)
        self.table = torch.cat([F.pad(table, (0, 0, 0, spare)), bias[:, None]], 1)

    @classmethod
    def nearest(cls, embeddings: Tensor) -> "BestToken":
        """The token whose embedding is nearest in L2: |z − e|² = |z|² − 2(z·e − |e|²/2)."""
        return cls(embeddings, embeddings.square().sum(1) / -2)

    def __call__(self, z: Tensor) -> Tensor:
        parts = F.pad(z.flatten(0, -2), (0, 1), value=1).split(rows_at_once(self.table))
        with torch.autocast(z.device.type, enabled=False):
            return torch.cat([self._best(part) for part in parts]).view(z.shape[:-1])

    def _best(self, z: Tensor) -> Tensor:
        if z.device.type != "cpu":
            return (z @ self.table.T).argmax(1)
        # amax is vectorised on a CPU and argmax is not, so find the block first.
        blocks = linear(self.table, z).unflatten(0, (-1, _BLOCK))
        block = blocks.amax(1).max(0).indices
        return block * _BLOCK + blocks[block, :, torch.arange(len(z), device=z.device)].argmax(1)


def only_where(wanted: Tensor, function: Callable[[Tensor], tuple[Tensor, ...]], x: Tensor) -> list[Tensor]:
    """`function`'s results for the vectors x [..., d] that are `wanted` [...], and zeros for the others.

    A CPU skips the others. Any other device computes them too, since picking would make the host wait.
    """
    if x.device.type == "cpu":
        if wanted.numpy().all():
            return [part.view(*wanted.shape, *part.shape[1:]) for part in function(x.flatten(0, -2))]
        found = function(x[wanted])
        return [part.new_zeros(*wanted.shape, *part.shape[1:]).index_put_((wanted,), part) for part in found]
    found = function(x.flatten(0, -2))
    masks = (wanted.view(-1, *[1] * (part.dim() - 1)) for part in found)
    return [part.where(mask, 0).unflatten(0, wanted.shape) for part, mask in zip(found, masks, strict=True)]


class NearestToken:
    """The token whose embedding is nearest. Much of a canvas is plainly padding, and needs no search."""

    def __init__(self, embeddings: Tensor) -> None:
        self.search, self.padding = BestToken.nearest(embeddings), embeddings[PAD]
        self.halfway_to_any_other = (embeddings[PAD + 1 :] - self.padding).norm(dim=1).amin() / 2

    def __call__(self, z: Tensor) -> Tensor:
        is_padding = (z - self.padding).norm(dim=-1) < self.halfway_to_any_other
        return only_where(~is_padding, lambda rest: (self.search(rest),), z)[0]  # the others get 0, or PAD


def expect(z: Tensor, table: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Under softmax(z·tableᵀ + bias), each row's expected embedding [rows, d] and likeliest token [rows]."""
    means, tokens = [], []
    with torch.autocast(z.device.type, enabled=False):
        for part in z.to(table.dtype).split(rows_at_once(table)):
            p = linear(part, table, bias).softmax(1)
            means.append(p @ table)
            tokens.append(p.max(1).indices)
    return torch.cat(means), torch.cat(tokens)
