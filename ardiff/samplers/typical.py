"""Typical sampling (Meister et al. 2023): draw among the tokens whose surprise is nearest to the expected."""

import torch
from pydantic import Field
from torch import Tensor

from ardiff.samplers.shared.drawing import Drawing, first_mass


class Typical(Drawing):
    typical_mass: float = Field(default=0.95, gt=0, le=1)

    def truncate(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        p = log_p.exp()
        entropy = torch.special.entr(p).sum(1, keepdim=True)
        return first_mass(p, (log_p + entropy).abs(), self.typical_mass)
