"""Dropout that is cheap on a CPU, where torch's own spends a fifth of a training step drawing masks."""

from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WINDOWS = 2**22


@lru_cache(maxsize=16)
def _tape(rate: float, dtype: torch.dtype) -> Tensor:
    keep = torch.rand(2 * _WINDOWS, generator=torch.Generator().manual_seed(0)) >= rate
    return (keep / (1 - rate)).to(dtype)


def _mask(x: Tensor, rate: float) -> Tensor:
    """A random window of one long random tape, or several for a tensor that is too large for it."""
    tape, windows = _tape(rate, x.dtype), []
    for first in range(0, max(1, x.numel()), _WINDOWS):
        start = int(torch.randint(_WINDOWS, ()))
        windows.append(tape[start : start + min(_WINDOWS, x.numel() - first)])
    return (torch.cat(windows) if windows[1:] else windows[0]).view(x.shape)


def dropout(x: Tensor, rate: float) -> Tensor:
    if rate == 0:
        return x
    return x * _mask(x, rate) if x.device.type == "cpu" else F.dropout(x, rate)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


class _Geglu(torch.autograd.Function):
    """The widest tensors of a layer, so the backward pass writes over the saved ones, and runs only once."""

    @staticmethod
    def forward(ctx: Any, up: Tensor, gate: Tensor, mask: Tensor | None) -> Tensor:
        opened = F.gelu(gate)
        if mask is not None:
            opened *= mask
        ctx.save_for_backward(up, gate, opened, mask)
        return up * opened

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        up, gate, opened, mask = ctx.saved_tensors
        up *= gradient
        if mask is not None:
            up *= mask
        return opened.mul_(gradient), torch.ops.aten.gelu_backward(up, gate, grad_input=up), None


def geglu(up: Tensor, gate: Tensor, rate: float) -> Tensor:
    """dropout(up · GELU(gate)). It may write over `up`."""
    if not torch.is_grad_enabled():
        return dropout(up.mul_(F.gelu(gate)), rate)
    if up.device.type != "cpu":
        return dropout(up * F.gelu(gate), rate)
    return _Geglu.apply(up, gate, _mask(up, rate) if rate else None)
