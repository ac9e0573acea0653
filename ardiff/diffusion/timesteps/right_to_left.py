"""The paper's timesteps in a mirror. On a full canvas, it is the padding that settles first."""

import numpy as np
from numpy.typing import NDArray

from ardiff.diffusion.timesteps.left_to_right import LeftToRight


class RightToLeft(LeftToRight):
    def table(self, N: int, T: int) -> NDArray[np.int64]:
        return super().table(N, T)[:, ::-1]
