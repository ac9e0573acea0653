"""Attention on a CPU, for what its fused kernel lacks: dropout, the bias's gradient, speed on short texts."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.nn.dropout import dropout

MOST_KEPT_SCORES = 2**21  # of one row. A longer row's are computed again in the backward pass.


def _softmax(scores: Tensor) -> Tensor:
    """torch's is up to ten times slower on rows that do not fill a vector register, of 16 floats."""
    keys, exact = scores.shape[-1], scores.to(torch.promote_types(scores.dtype, torch.float32))
    if keys < 16:
        return F.pad(exact, (0, 16 - keys), value=-torch.inf).softmax(-1)[..., :keys].to(scores.dtype)
    return exact.softmax(-1).to(scores.dtype)


def _mix(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, rate: float) -> Tensor:
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    return dropout(_softmax(scores if bias is None else scores.add_(bias)), rate) @ v


def _blocks(q: Tensor, k: Tensor, bias: Tensor | None) -> Iterator[tuple[slice, slice]]:
    """A few queries at a time, and their rows of the bias."""
    size = max(1, 2 * MOST_KEPT_SCORES // k.shape[:3].numel())
    for first in range(0, q.shape[2], size):
        queries = slice(first, first + size)
        yield queries, slice(None) if bias is None or bias.shape[-2] == 1 else queries


class _ByBlocks(torch.autograd.Function):
    """Nothing outlives its block. With torch's `checkpoint`, what does so splinters a gigabyte of heap."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, rate: float) -> Tensor:
        ctx.save_for_backward(q, k, v, bias)
        ctx.rate, ctx.randomness, mixed = rate, torch.get_rng_state(), torch.empty_like(q)
        for queries, rows in _blocks(q, k, bias):
            mixed[:, :, queries] = _mix(
                q[:, :, queries], k, v, None if bias is None else bias[..., rows, :], rate
            )
        return mixed

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        given = zip(ctx.saved_tensors, ctx.needs_input_grad, strict=False)
        inputs: list[Any] = [t if t is None else t.detach().requires_grad_(needs) for t, needs in given]
        q, k, v, bias = inputs
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.set_rng_state(ctx.randomness)  # for the same dropout
            for queries, rows in _blocks(q, k, bias):
                block = _mix(q[:, :, queries], k, v, None if bias is None else bias[..., rows, :], ctx.rate)
                block.backward(gradient[:, :, queries])
        return *(None if t is None else t.grad for t in inputs), None


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, rate: float) -> Tensor:
    """[R, H, N, D / H]. A long text takes memory in proportion to its length, and not to the square of it."""
    is_long = q.shape[1] * q.shape[2] * k.shape[2] > MOST_KEPT_SCORES
    return (_ByBlocks.apply if is_long else _mix)(q, k, v, bias, rate)
