"""The paper's amount of noise without its order: at each level, every position has the mean timestep."""

import numpy as np
from numpy.typing import NDArray

from ardiff.diffusion.timesteps.left_to_right import LeftToRight


class SameMean(LeftToRight):
    def table(self, N: int, T: int) -> NDArray[np.int64]:
        f = super().table(N, T)
        f[:] = np.rint(f.mean(1, keepdims=True))
        return f
