"""The paper's slope where the padding usually is, and no order among the positions of the text.

Decoding does not know where a text will end. Training must not use that either, or the timesteps would give
the length away. So the text is taken to fill a fixed share of the canvas: a longer one ends on the slope, and
a shorter one has some padding before it.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ardiff.diffusion.timesteps.left_to_right import LeftToRight


class PaddingSlope(LeftToRight):
    text_share: float = Field(default=0.6, gt=0, le=1)  # of the canvas. Set it to what a usual target fills.

    def table(self, N: int, T: int) -> NDArray[np.int64]:
        """The text's positions have the mean of their timesteps, and so as much noise as in the paper."""
        f, text = super().table(N, T), max(1, round(self.text_share * N))
        f[:, :text] = np.rint(f[:, :text].mean(1, keepdims=True))
        return f
