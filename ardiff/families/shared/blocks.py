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


class CachedBlocks(BlockReader):
    """A reader's layers, with the keys and values of the clean tokens that they have read."""

    def __init__(self, layers: Iterable[DecoderLayer], memory: Memory, k: int, N: int, block: int) -> None:
        self.k, self.block = k, block
        self.layers, self.source_bias = list(zip(layers, memory.keys_values, strict=True)), memory.bias
        B, _, D = memory.states.shape
        # In the type that the layers compute in.
        self.cache = cast(Tensor, memory.keys_values[0]).new_zeros(len(self.layers), 2, B * k, N + block, D)

    def through_layers(self, x: Tensor, written: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """x [R, C + J·M, D] holds the tokens at the positions `written` [R, C], and then the blocks."""
        (R, C), J = written.shape, starts.shape[1]
        M = (x.shape[1] - C) // J
        n = torch.arange(max(self.cache.shape[3], J * M), device=x.device)
        # Asking an accelerator how far the rows have come would make the host wait.
        reach = int(written.max()) + 1 if x.device.type == "cpu" else self.cache.shape[3]
        horizon = torch.cat([written + 1, starts.repeat_interleave(M, 1)], 1)
        own_block = F.pad(n[: J * M, None] // M == n[: J * M] // M, (0, 0, C, 0))
        bias = _bias(torch.cat([n[:reach] < horizon[..., None], own_block.expand(R, -1, -1)], 2))
        slots = written[..., None].expand(R, C, x.shape[2])
        for (layer, source), cached in zip(self.layers, self.cache, strict=True):
            query, *fresh = layer.project(x)
            seen = [
                torch.cat([old.scatter_(1, slots, new[:, :C])[:, :reach], new[:, C:]], 1)
                for old, new in zip(cached, fresh, strict=True)
            ]
            x = layer(x, (query, *seen), bias, source, self.source_bias)
        return x[:, :C], x[:, C:].unflatten(1, (J, M))

    def keep(self, sources: Tensor) -> None:
        self.cache = self.cache.unflatten(2, (-1, self.k))[:, :, sources].flatten(2, 3)
        self.source_bias = self.source_bias[sources]
        self.layers = [(layer, cast(Tensor, source)[sources]) for layer, source in self.layers]


def positions_of(first: Tensor, C: int, starts: Tensor, M: int) -> tuple[Tensor, Tensor]:
    """Those of a pass's tokens [R, C], and those of its blocks [R, J·M]."""
    n = torch.arange(max(C, M), device=first.device)
    return first[:, None] + n[:C], (starts[..., None] + n[:M]).flatten(1)
