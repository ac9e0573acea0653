"""A decoder layer in which each position has its own timestep. Shapes are those of `layers.py`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ardiff.nn.acceleration import compilable
from ardiff.nn.dropout import Dropout
from ardiff.nn.layers import DecoderLayer, Folded
from ardiff.nn.settings import NetworkSettings


class Time(NamedTuple):
    keys: Tensor  # τ, [..., L, D]
    bias: Tensor  # [..., L, H]


class TimeKeys(nn.Module):
    """How time enters a layer: score(i, j) = (q_i + u)·k_j + (q_i + v)·τ_j.

    That is (q_i + u)·(k_j + τ_j) + (v − u)·τ_j: ordinary attention, and a bias that depends on time alone.
    """

    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        d, head_shape = network.embedding_size, (network.heads, network.width // network.heads)
        self.dropout = Dropout(network.dropout)
        self.mlp = nn.Sequential(nn.Linear(d, 4 * d), nn.SiLU(), nn.Linear(4 * d, network.width))
        self.u, self.v = nn.Parameter(torch.rand(head_shape)), nn.Parameter(torch.rand(head_shape))

    @compilable
    def forward(self, sinusoid: Tensor) -> Time:
        tau = self.mlp(self.dropout(sinusoid))
        bias = (tau.unflatten(-1, self.u.shape) * (self.v - self.u)).sum(-1)
        return Time(tau, bias * self.u.shape[1] ** -0.5)


@compilable
def timed_layer(
    layer: DecoderLayer,
    u: Tensor,
    x: Tensor,
    states: Tensor | None,
    time: Time,
    other_bias: Tensor | None,
    source: Tensor | Folded,
    source_bias: Tensor,
) -> Tensor:
    """x attends to `states`, or without them to itself."""
    q, k, v = layer.project(x) if states is None else layer.project_apart(x, states)
    bias = time.bias.mT[:, :, None]
    bias = (bias if other_bias is None else bias + other_bias).contiguous()
    return layer(x, (q + u.flatten().to(q.dtype), k + time.keys, v), bias, source, source_bias)
