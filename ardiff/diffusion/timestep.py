"""Timestep functions, and the grids of levels that a sampler visits.

A level is the paper's sentence timestep t. Everything counts from 0: positions n < N and token timesteps
f < T. These are small integer tables in NumPy, so the report can draw them without torch.
"""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from ardiff.core.parts import SettingsPart


class TimestepFunction(SettingsPart):
    """The paper's f(n, t): the timestep of position n at level t. Its fields are its settings."""

    kind = "timesteps"

    @abstractmethod
    def table(self, N: int, T: int) -> NDArray[np.int64]:
        """f [levels, N], for N positions and T timesteps. A step of decoding lowers the level.

        The first row is all 0. A column never falls as the level rises, and stays below T.
        """

    def count_levels(self, N: int, T: int) -> int:
        """The rows of the checked table. Ours answer without making it, as it can take a gigabyte."""
        return len(self.checked(N, T))

    def checked(self, N: int, T: int) -> NDArray[np.int64]:
        f = np.asarray(self.table(N, T))
        if f.ndim != 2 or len(f) < 2 or f.shape[1] != N or f.dtype.kind not in "iu":
            raise ValueError(
                f"its table is {f.dtype} of the shape {list(f.shape)}. Return integers [levels, {N}]."
            )
        f = np.require(f, np.int64, ["C", "W"])
        if f[0].any() or f.max() >= T or (f[1:] < f[:-1]).any():
            raise ValueError(
                f"its table must start with a row of zeros, never fall between levels, and stay below {T}."
            )
        return f


def with_longer_walk(f: NDArray[np.int64], T: int, share: float) -> NDArray[np.int64]:
    """The table `f`, with as many levels as before, of which at least `share` lie on the walk.

    The walk is the part of eq. 6 in which the positions reach timestep 0, one after another. It is the lowest
    of the table's levels, as many as it has beyond T. A table of only T levels has none, and stays as it is.
    """
    top, walk = len(f) - 1, len(f) - T - 1
    if walk < 1 or walk >= share * top:
        return f
    longer = np.empty_like(f)
    for level, place in enumerate(np.interp(np.arange(len(f)), [0, share * top, top], [0, walk, top])):
        below = min(int(place), top - 1)
        longer[level] = np.rint(f[below] + (place - below) * (f[below + 1] - f[below]))
    return longer


def skip_grid(levels: int, steps: int) -> list[int]:
    """The `steps` + 1 levels that a sampler visits, from `levels` − 1 down to 0.

    A whole stride, as in the authors' release, unless that leaves a last jump of two strides or more.
    """
    if not 1 <= steps < levels:
        raise ValueError(f"steps must be from 1 to {levels - 1}, not {steps}")
    top, stride = levels - 1, levels // steps
    grid = [top - i * stride for i in range(steps)]
    if 0 < grid[-1] < 2 * stride:
        return [*grid, 0]
    return [round(top * (steps - i) / steps) for i in range(steps + 1)]


def even_grid(levels: int, steps: int) -> list[int]:
    """Like `skip_grid`, but always evenly spaced."""
    spare = levels - 1 - steps
    return [left + round(spare * (left / steps)) for left in range(steps, -1, -1)]
