"""Products in fp32 that use all of an AMD processor.

torch leaves them to Intel's MKL, which ignores AMD's AVX-512. oneDNN, which torch also holds, does not.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEAST_MULTIPLICATIONS = 2**23  # oneDNN is slower to call, and takes milliseconds to prepare each new shape


@cache
def _onednn_is_quicker() -> bool:
    features = torch.cpu.get_capabilities()
    is_amd = features.get("sse4a")
    return bool(is_amd and features.get("avx512_f") and torch.backends.mkldnn.is_available())


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. oneDNN's has no gradient, and can be neither exported nor autocast."""
    if (
        not (torch.is_grad_enabled() or torch.jit.is_tracing() or torch.compiler.is_compiling())
        and x.numel() * weight.shape[0] >= _LEAST_MULTIPLICATIONS
        and x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and x.dim() > 1
        and x.shape[-2] > 1  # a search by single positions drops rows, and so has a new shape at each step
        and not torch.is_autocast_enabled("cpu")
        and _onednn_is_quicker()
    ):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """For layers that decoding runs many times on one shape."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
