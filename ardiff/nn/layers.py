"""The Transformer layers that most families share.

Shapes: B sources, R rows (B × candidates), S source positions, N target positions, D width, H heads.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.nn.acceleration import compilable
from ardiff.nn.cpu_attention import attend
from ardiff.nn.dropout import Dropout, dropout, geglu
from ardiff.nn.linear import Linear, linear
from ardiff.nn.settings import NetworkSettings


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-12)


class Tanh(nn.Module):
    """Through the sigmoid on a CPU, where torch's own can take ten times as long."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dtype != torch.float32:  # half precision would lose the small values
            return x.tanh()
        return (2 * x).sigmoid_().mul(2).sub_(1)


def padding_bias(tokens: Tensor) -> Tensor:
    """[B, 1, 1, S], to add to attention scores."""
    return torch.where(tokens == PAD, -torch.inf, 0.0)[:, None, None]


class Folded(NamedTuple):
    """A source's keys times the query projection, and its values times the output projection.

    Cross-attention is then two products with H·S columns in place of two with D: less for a short source.
    """

    keys: Tensor  # [B, H·S, D]
    values: Tensor  # [B, H·S, D]
    bias: Tensor  # [B, H·S, 1]


class Attention(nn.Module):
    """Multi-head attention over ready queries, keys and values, and its output projection."""

    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        self.heads, self.rate = network.heads, network.attention_dropout
        self.out = Linear(network.width, network.width)
        self.dropout = Dropout(network.dropout)

    def split(self, x: Tensor) -> Tensor:
        """[R, N, D] → [R, H, N, D / H]"""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def forward(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
        q, k, v = self.split(q), self.split(k), self.split(v)
        bias = None if bias is None else bias.to(q.dtype)
        many_and_short = len(q) >= 16 and q.shape[2] > 1 and k.shape[2] <= 32
        if q.is_cpu and (self.training or many_and_short):
            mixed = attend(q, k, v, bias, self.rate if self.training else 0.0)
        else:
            drops = self.training and torch.is_grad_enabled()  # without gradients, MPS has no dropout here
            mixed = F.scaled_dot_product_attention(q, k, v, bias, self.rate if drops else 0.0)
        return self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))

    def over_folded(self, x: Tensor, source: Folded) -> Tensor:
        scores = torch.baddbmm(source.bias, source.keys, x.mT).unflatten(1, (self.heads, -1))
        weights = dropout(scores.softmax(2), self.rate if self.training else 0.0)
        return self.dropout(torch.baddbmm(self.out.bias, weights.flatten(1, 2).mT, source.values))


class EncoderLayer(nn.Module):
    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        D = network.width
        self.qkv, self.attention, self.attention_norm = nn.Linear(D, 3 * D), Attention(network), layer_norm(D)
        self.up, self.down, self.norm = nn.Linear(D, 4 * D), nn.Linear(4 * D, D), layer_norm(D)
        self.dropout = Dropout(network.dropout)

    @compilable
    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        x = self.attention_norm(x + self.attention(*self.qkv(x).chunk(3, -1), bias))
        return self.norm(x + self.dropout(self.down(F.gelu(self.up(x)))))


class Encoder(nn.Module):
    """BERT's post-norm encoder. Its constant segment vector is part of the position table."""

    def __init__(self, network: NetworkSettings, vocabulary: int, length: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, network.width)
        self.positions = nn.Embedding(length, network.width)
        self.norm, self.dropout = layer_norm(network.width), Dropout(network.dropout)
        self.layers = nn.ModuleList(EncoderLayer(network) for _ in range(network.encoder_layers))
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, source: Tensor) -> Tensor:
        x = self.dropout(self.norm(self.tokens(source) + self.positions.weight[: source.shape[1]]))
        bias = padding_bias(source)
        for layer in self.layers:
            x = layer(x, bias)
        return x


class Memory(NamedTuple):
    """An encoded source: the same for all its candidates and steps."""

    states: Tensor  # [B, S, D]
    bias: Tensor  # [B, 1, 1, S]
    keys_values: list[Tensor | Folded]  # [B, S, 2D] for each decoder layer, until folded

    @property
    def lengths(self) -> Tensor:
        """[B]: each source's tokens, with its start and end tokens."""
        return (self.bias[:, 0, 0] == 0).sum(1)


class DecoderLayer(nn.Module):
    """Pre-norm self-attention, cross-attention and GEGLU.

    Families differ only in what they do between `project` and `forward`: add time to the keys, or cache them.
    """

    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        D = network.width
        self.self_norm, self.cross_norm, self.feed_norm = layer_norm(D), layer_norm(D), layer_norm(D)
        self.self_qkv = Linear(D, 3 * D, bias=False)
        self.cross_q, self.cross_kv = Linear(D, D, bias=False), Linear(D, 2 * D, bias=False)
        self.self_attention, self.cross_attention = Attention(network), Attention(network)
        # GEGLU's halves are apart because GELU is several times slower on half of a tensor.
        self.up, self.gate, self.down = Linear(D, 4 * D), Linear(D, 4 * D), Linear(4 * D, D)
        self.dropout = Dropout(network.dropout)

    @compilable
    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """Self-attention's queries, keys and values."""
        return self.self_qkv(self.self_norm(x)).chunk(3, -1)

    @compilable
    def project_apart(self, x: Tensor, states: Tensor) -> tuple[Tensor, ...]:
        """The queries of x, and the keys and values of `states`."""
        D = x.shape[-1]
        queries, keys_values = self.self_qkv.weight.split([D, 2 * D])
        return linear(self.self_norm(x), queries), *linear(self.self_norm(states), keys_values).chunk(2, -1)

    def fold(self, source_kv: Tensor, source_bias: Tensor, queries: int) -> Tensor | Folded:
        """The cheaper form of sources that will each be read by this many queries."""
        attention = self.cross_attention
        H, S, D = attention.heads, source_kv.shape[1], source_kv.shape[2] // 2
        gains = S * D + queries * H * S < queries * (D + S)
        if not gains or source_kv.device.type != "cpu" or not isinstance(self.cross_q, nn.Linear):  # int8
            return source_kv
        k, v = source_kv.unflatten(2, (2, H, -1)).unbind(2)
        keys = torch.einsum("bshe,hed->bhsd", k * (D // H) ** -0.5, self.cross_q.weight.view(H, -1, D))
        values = torch.einsum("bshe,dhe->bhsd", v, attention.out.weight.view(D, H, -1))
        return Folded(
            keys.flatten(1, 2), values.flatten(1, 2), source_bias[:, 0].mT.repeat(1, H, 1).to(keys.dtype)
        )

    @compilable
    def forward(
        self,
        x: Tensor,
        qkv: tuple[Tensor, ...],
        bias: Tensor | None,
        source: Tensor | Folded,
        source_bias: Tensor,
    ) -> Tensor:
        x = x + self.self_attention(*qkv, bias)
        # A source's candidates query it as one long sequence, so its keys are never copied.
        h = self.cross_norm(x).view(len(source_bias), -1, x.shape[-1])
        if isinstance(source, Folded):
            x = x + self.cross_attention.over_folded(h, source).view(x.shape)
        else:
            x = x + self.cross_attention(self.cross_q(h), *source.chunk(2, -1), source_bias).view(x.shape)
        h = self.feed_norm(x)
        return x + self.down(geglu(self.up(h), self.gate(h), self.dropout.p if self.training else 0.0))
