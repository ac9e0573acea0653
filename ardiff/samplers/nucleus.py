"""Nucleus sampling (Holtzman et al. 2020): draw among the fewest tokens that hold a given probability."""

from pydantic import Field
from torch import Tensor

from ardiff.samplers.shared.drawing import Drawing, first_mass


class Nucleus(Drawing):
    nucleus_mass: float = Field(default=0.92, gt=0, le=1)

    def truncate(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        return first_mass(log_p.exp(), -log_p, self.nucleus_mass)
