"""Top-k sampling (Fan et al. 2018): draw among the likeliest tokens."""

from pydantic import Field
from torch import Tensor

from ardiff.samplers.shared.drawing import Drawing


class TopK(Drawing):
    top_k: int = Field(default=50, ge=1)

    def truncate(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        top, tokens = log_p.topk(min(self.top_k, log_p.shape[1]))
        return tokens, top.exp()
