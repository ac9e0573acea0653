"""Block diffusion's two copies of a target: how the noisy one is made, and what each position sees.

Shapes: a clean copy has N positions and a noisy one L, in blocks of M. A pass reads C tokens and J blocks.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import BlockReader
from ardiff.nn.layers import DecoderLayer, Memory
from ardiff.nn.randomness import RowNoise

# A token is masked with the chance level + slope · (its share of the block), for a level from 0 to the top.
# So most blocks are wholly masked, as every checked draft's is.
_TOP_LEVEL, _SLOPE = 1.5, 0.5
_UNLINKED = 0.4  # the share of masks that are not told the token before them


class Noisy(NamedTuple):
    tokens: Tensor  # [R, L], from position 1
    starts: Tensor  # [R, L]: where each one's block begins
    counted: Tensor  # [R, N]: the masks that stand for tokens of the text
    before: Tensor  # [R, N]: the token left of each, or a mask

    @classmethod
    def of(cls, target: Tensor, M: int, mask: int, noise: RowNoise) -> "Noisy":
        clean, following, N = target[:, :-1], target[:, 1:], target.shape[1] - 1
        # The last block is whole, or its size would give the text's length away.
        text, n = F.pad(following, (0, M - 1), value=PAD), torch.arange(N + M - 1, device=target.device)
        shifted = n + noise.integers(M)[:, None]
        block, place = shifted // M, shifted % M
        chance = _TOP_LEVEL * noise.uniform(len(n)).gather(1, block) + _SLOPE * (place + 1) / M
        masked = (noise.uniform(len(n)) < chance) | (text == PAD)
        return cls(
            text.masked_fill(masked, mask),
            (n - place).clamp(min=0) + 1,
            masked[:, :N] & (following != PAD),
            clean.masked_fill(noise.uniform(N) < _UNLINKED, mask),
        )


def _bias(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf)[:, None]


def through_layers(layers: Iterable[DecoderLayer], x: Tensor, starts: Tensor, memory: Memory) -> list[Tensor]:
    """From the embedded copies, side by side in x [R, N + L, D], to the states of each."""
    (R, L), N = starts.shape, x.shape[1] - starts.shape[1]
    n = torch.arange(N, device=x.device)
    causal = F.pad(n[:, None] >= n, (0, L)).expand(R, N, N + L)
    drafting = torch.cat([n < starts[..., None], starts[:, None] == starts[..., None]], 2)
    bias = _bias(torch.cat([causal, drafting], 1))
    for layer, source in zip(layers, memory.keys_values, strict=True):
        x = layer(x, layer.project(x), bias, source, memory.bias)
    return list(x.split([N, L], 1))


def positions_of(first: Tensor, C: int, starts: Tensor, M: int) -> tuple[Tensor, Tensor]:
    """Those of a pass's tokens [R, C], and those of its blocks [R, J·M]."""
    written = first[:, None] + torch.arange(C, device=first.device)
    return written, (starts[..., None] + torch.arange(M, device=first.device)).flatten(1)


class Past(NamedTuple):
    """What a pass attends to, beside its own positions."""

    cache: Tensor  # [2 · layers, R, positions, D]: the keys and values of the clean tokens
    sources: list[Tensor]
    source_bias: Tensor


def after(
    past: Past, layers: Iterable[DecoderLayer], x: Tensor, written: Tensor, starts: Tensor, M: int
) -> tuple[Tensor, Tensor]:
    """The states of x [R, C + J·M, D], and its keys and values in the form of the cache.

    x holds the tokens at the positions `written` [R, C], and then the blocks.
    """
    begun = (starts[..., None] + starts.new_zeros(M)).flatten(1)
    horizon = torch.cat([written + 1, begun], 1)[..., None]  # each sees the clean tokens before this position
    block = torch.cat([written * 0, begun], 1)[..., None]  # no block starts at 0
    cached = torch.arange(past.cache.shape[2], device=x.device) < horizon.minimum(written[:, :1, None])
    bias = _bias(torch.cat([cached, written[:, None] < horizon, begun[:, None] == block], 2))
    old, new = past.cache.unbind(), list[Tensor]()
    for layer, source in zip(layers, past.sources, strict=True):
        query, *fresh = layer.project(x)
        seen = [torch.cat([old[i], part], 1) for i, part in enumerate(fresh, len(new))]
        x = layer(x, (query, *seen), bias, source, past.source_bias)
        new += fresh
    return x, torch.stack(new)


class CachedBlocks(BlockReader):
    """A reader that keeps the keys and values of the clean tokens that it has read."""

    def __init__(self, memory: Memory, k: int, N: int, block: int) -> None:
        self.k, self.block = k, block
        (B, _, D), sources = memory.states.shape, cast(list[Tensor], memory.keys_values)
        cache = sources[0].new_zeros(2 * len(sources), B * k, N + block, D)  # in the type of the layers
        self.whole = Past(cache, sources, memory.bias)

    def past(self, first: Tensor) -> Past:
        """Asking an accelerator how far the rows have come would make the host wait."""
        if first.device.type != "cpu":
            return self.whole
        return self.whole._replace(cache=self.whole.cache[:, :, : max(first.tolist())])

    def remember(self, fresh: Tensor, written: Tensor) -> None:
        """Put a pass's keys and values at their tokens' positions."""
        R, C = written.shape
        if R == 1 and written.is_cpu:  # a plain copy is several times as quick
            self.whole.cache.narrow(2, written.tolist()[0][0], C).copy_(fresh.narrow(2, 0, C))
        else:
            self.whole.cache[:, torch.arange(R, device=written.device)[:, None], written] = fresh[:, :, :C]

    def keep(self, sources: Tensor) -> None:
        cache, encoded, bias = self.whole
        cache = cache.unflatten(1, (-1, self.k))[:, sources].flatten(1, 2)
        self.whole = Past(cache, [each[sources] for each in encoded], bias[sources])
