"""What a candidate is worth if another candidate is right. Each utility is one file in `utilities/`."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from ardiff.core.errors import UserError
from ardiff.core.parts import SettingsPart


class Blocks(NamedTuple):
    """A utility matrix, some rows at a time."""

    rows: Iterable[tuple[slice, np.ndarray]]
    worth_a_thread: bool = False  # computing them is slow, and safe beside other pools


class Utility(SettingsPart):
    """The u of MBR, which keeps the candidate c_i with the largest Σ u(c_i, c_j) over all j ≠ i.

    A subclass defines `matrix`, and its fields are its settings.
    """

    kind: ClassVar[str] = "utilities"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if type(self).matrix is Utility.matrix:
            raise ValueError(f"{type(self).__name__} has no method matrix(self, candidates). Define it.")
        return self

    def matrix(self, candidates: Sequence[str]) -> np.ndarray:
        """[candidates, candidates]: entry [i, j] is what candidate i is worth if candidate j is right.

        Higher is better, on any scale. The candidates are distinct, and the diagonal counts for copies.
        """
        raise NotImplementedError

    def blocks(self, candidates: Sequence[str]) -> Blocks:
        size, where = len(candidates), f"{type(self).__name__}.matrix"
        given = self.matrix(list(candidates))
        try:
            matrix = np.array(given, np.float64)
        except (TypeError, ValueError):
            raise UserError(f"{where} did not return a table of numbers. Return a NumPy array.") from None
        if matrix.shape != (size, size):
            raise UserError(
                f"{where} returned the shape {matrix.shape} for {size} candidates. "
                "Return one row and one column per candidate."
            )
        if not np.isfinite(matrix).all():
            raise UserError(f"{where} returned NaN or infinity. Check what it does with an empty candidate.")
        return Blocks([(slice(0, size), matrix)])
