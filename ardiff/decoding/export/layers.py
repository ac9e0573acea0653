"""The shared layers as an export needs them: for any number of sources, in few operations."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.models.model import Model
from ardiff.nn.layers import Attention, DecoderLayer, EncoderLayer


class _Attend(torch.autograd.Function):
    """ONNX's own attention over [B, positions, D]: one operation in place of about twenty."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, heads: int) -> Tensor:
        q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (q, k, v))
        return F.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, q: Any, k: Any, v: Any, bias: Any, heads: int) -> Any:
        given = (q, k, v) if bias is None else (q, k, v, bias)
        return graph.op("Attention", *given, q_num_heads_i=heads, kv_num_heads_i=heads).setType(q.type())


class _ForEachQuery(torch.autograd.Function):
    """The runtime's attention does not broadcast a bias over the queries."""

    @staticmethod
    def forward(ctx: Any, bias: Tensor, q: Tensor) -> Tensor:
        return bias.expand(-1, -1, q.shape[1], -1)

    @staticmethod
    def symbolic(graph: Any, bias: Any, q: Any) -> Any:
        queries = graph.op("Shape", q, start_i=1, end_i=2)
        one = graph.op("Constant", value_t=torch.tensor([1]))
        return graph.op("Expand", bias, graph.op("Concat", queries, one, axis_i=0))


class _Attention(Attention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
        if bias is not None and bias.shape[-2] == 1:
            bias = _ForEachQuery.apply(bias, q)
        return self.out(_Attend.apply(q, k, v, bias, self.heads))


class _EncoderLayer(EncoderLayer):
    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        q, k, v = self.qkv(x).split(self.down.out_features, 2)
        x = self.attention_norm(x + self.attention(q, k, v, bias))
        return self.norm(x + self.down(F.gelu(self.up(x))))


class _DecoderLayer(DecoderLayer):
    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.self_qkv(self.self_norm(x)).split(self.down.out_features, 2)

    def forward(
        self, x: Tensor, qkv: tuple[Tensor, ...], bias: Tensor | None, source: Any, source_bias: Tensor
    ) -> Tensor:
        x = x + self.self_attention(*qkv, bias)
        keys, values = source.split(self.down.out_features, 2)
        # All of a source's candidates query it as one long sequence.
        queries = self.cross_q(self.cross_norm(x)).reshape(source_bias.shape[0], -1, self.down.out_features)
        x = x + self.cross_attention(queries, keys, values, source_bias).reshape_as(x)
        h = self.feed_norm(x)
        return x + self.down(self.up(h) * F.gelu(self.gate(h)))


def traceable(model: Model) -> Model:
    """A copy with these layers in place of the usual ones."""
    model = copy.deepcopy(model).requires_grad_(False)
    leaner = {Attention: _Attention, EncoderLayer: _EncoderLayer, DecoderLayer: _DecoderLayer}
    for module in model.modules():
        module.__class__ = leaner.get(type(module), type(module))
    return model
