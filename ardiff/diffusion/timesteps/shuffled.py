"""The paper's timesteps, dealt to the positions in one random order that all texts share."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ardiff.diffusion.timesteps.left_to_right import LeftToRight


class Shuffled(LeftToRight):
    seed: int = Field(default=0, ge=0)  # of the order

    def table(self, N: int, T: int) -> NDArray[np.int64]:
        return super().table(N, T)[:, np.random.default_rng(self.seed).permutation(N)]
