"""Whether a quick way to compute something gives what the plain way gives."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

_TOLERANCE = 0.05  # of a tensor's norm. Rounding in bf16 stays well below it, and a fault seldom does.


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def same_draws(device: torch.device) -> AbstractContextManager[None]:
    """Put the random state back afterwards, so that the next computation has the same dropout."""
    return torch.random.fork_rng([device] * (device.type != "cpu"), device_type=device.type)


def agree(found: Sequence[Tensor], plain: Sequence[Tensor], some_are_noise: bool = False) -> bool:
    """A gradient that is zero but for rounding never repeats, so with `some_are_noise` the small tensors
    may be off by as much as the median one."""
    if not plain:
        return not found
    errors, sizes = [], []
    for ours, theirs in zip(found, plain, strict=True):
        equal = ours.isclose(theirs, rtol=0, atol=0, equal_nan=True)
        errors.append((ours.float() - theirs.float()).masked_fill(equal, 0).norm())
        sizes.append(theirs.float().nan_to_num(0, 0, 0).norm())
    size = torch.stack(sizes)
    size = size.maximum(size.median()) if some_are_noise else size
    return bool((torch.stack(errors) <= _TOLERANCE * size).all())
