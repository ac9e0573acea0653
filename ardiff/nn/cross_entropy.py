"""The cross-entropy of a softmax over the vocabulary, without ever holding all rows' logits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.nn.acceleration import compilable
from ardiff.nn.linear import linear
from ardiff.nn.rounding import rows_at_once

Found = tuple[Tensor, Tensor, Tensor, Tensor]  # the loss, and its gradients for z, the table and the bias
_HALF_LOGITS_AT_ONCE = 2**28


def _parts(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


def _with_exact_logits(
    z: Tensor,
    table: Tensor,
    bias: Tensor,
    tokens: Tensor,
    weights: Tensor,
    smoothing: float,
    dtype: torch.dtype,
) -> Found:
    """Only the gradients' products are in `dtype`."""
    weighted = F.pad(z, (0, 1), value=1) * weights[:, None]  # the bias is one more column
    loss, d_z, d_wide = z.new_zeros(()), torch.empty_like(z), z.new_zeros(weighted.shape[1], len(table))
    size, cast = rows_at_once(table), table.to(dtype)
    for rows in _parts(len(z), size):
        weight, token = weights[rows, None], tokens[rows, None]
        logits = linear(z[rows], table, bias)
        top = logits.amax(1, keepdim=True)
        wanted = logits.gather(1, token)
        if smoothing:
            wanted = wanted.lerp(logits.mean(1, keepdim=True), smoothing)
        d_logits = logits.softmax(1)
        log_sum = top - d_logits.amax(1, keepdim=True).log()
        loss += ((log_sum - wanted) * weight).sum()
        d_logits.scatter_add_(1, token, torch.full_like(weight, smoothing - 1))
        if smoothing:
            d_logits -= smoothing / len(table)
        factor = cast if len(token) == size else table  # in half precision, each new shape is slow at first
        d_logits = d_logits.to(factor.dtype)
        d_z[rows] = (d_logits @ factor) * weight
        d_wide += weighted[rows].to(factor.dtype).T @ d_logits
    return loss, d_z, d_wide[:-1].T, d_wide[-1]


@compilable
def _softmax_error(
    logits: Tensor, token: Tensor, uniform: Tensor | None, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Each row's loss, and softmax − target. That is in fp32, as the two are often nearly equal."""
    log_p = logits.log_softmax(1, dtype=torch.float32)
    is_token = torch.arange(logits.shape[1], device=logits.device) == token
    target = is_token.float() if uniform is None else is_token * (1 - smoothing) + uniform * smoothing
    return -(target * log_p).sum(1), (log_p.exp() - target).to(logits.dtype)


def _in_half_precision(
    z: Tensor,
    table: Tensor,
    bias: Tensor,
    tokens: Tensor,
    weights: Tensor,
    smoothing: float,
    dtype: torch.dtype,
) -> Found:
    """The bias is one more column, and every size a multiple of 8, which a card's matrix units need."""
    V, d = table.shape
    spare_rows, spare_columns = -V % 8, -(d + 1) % 8
    wide = torch.cat(
        [F.pad(table, (0, 0, 0, spare_rows)), F.pad(bias, (0, spare_rows), value=-1e4)[:, None]], 1
    )
    wide, z = F.pad(wide, (0, spare_columns)).to(dtype), F.pad(F.pad(z, (0, 1), value=1), (0, spare_columns))
    uniform = F.pad(torch.full_like(bias, 1 / V), (0, spare_rows)) if smoothing else None
    half, weighted = z.to(dtype), (z * weights[:, None]).to(dtype)
    losses, d_z, d_wide = [], [], torch.zeros_like(wide, dtype=table.dtype)
    pieces = -(-len(z) * V // _HALF_LOGITS_AT_ONCE)
    while len(z) % pieces and len(z) * V > pieces * _HALF_LOGITS_AT_ONCE // 2:  # equal pieces compile once
        pieces += 1
    for rows in _parts(len(z), -(-len(z) // pieces)):
        loss, d_logits = _softmax_error(half[rows] @ wide.T, tokens[rows, None], uniform, smoothing)
        losses.append(loss)
        d_z.append(d_logits @ wide)
        d_wide += d_logits.T @ weighted[rows]
    return (
        torch.cat(losses) @ weights,
        torch.cat(d_z)[:, :d] * weights[:, None],
        d_wide[:V, :d],
        d_wide[:V, d],
    )


class _WeightedNll(torch.autograd.Function):
    """Takes each part's gradients while its logits are at hand, and keeps none of the logits."""

    @staticmethod
    def forward(ctx: Any, compute: Callable[..., Found], *arguments: Any) -> Tensor:
        loss, *gradients = compute(*arguments)
        ctx.save_for_backward(*gradients)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(gradient * scale for gradient in ctx.saved_tensors), None, None, None


def weighted_nll(
    z: Tensor, table: Tensor, bias: Tensor, tokens: Tensor, weights: Tensor, smoothing: float = 0.0
) -> Tensor:
    """Σ weight · −log softmax(z·tableᵀ + bias)[token], with z [..., d] and tokens and weights [...]."""
    device = z.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else table.dtype
    # On a CPU, converting the logits would cost what half precision saves on their product.
    exact = device == "cpu" or dtype == table.dtype
    compute = partial(_with_exact_logits if exact else _in_half_precision, dtype=dtype)
    z, tokens, weights = z.flatten(0, -2).to(table.dtype), tokens.flatten(), weights.flatten().to(table.dtype)
    if device == "cpu" and not (counted := weights != 0).all() and counted.any():
        z, tokens, weights = z[counted], tokens[counted], weights[counted]
    with torch.autocast(device, enabled=False):
        return _WeightedNll.apply(compute, z, table, bias, tokens, weights, smoothing)
