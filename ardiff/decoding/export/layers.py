"""The shared layers as an export needs them: for any number of sources, in few operations."""

import copy
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ardiff.models.model import Model
from ardiff.nn.layers import Attention, DecoderLayer, EncoderLayer


class _Attention(Attention):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
        """All of a source's candidates may query its keys."""
        d = self.out.in_features // self.heads
        by_head = (k.shape[0], -1, self.heads, d)
        scores = q.reshape(by_head).transpose(1, 2) @ k.reshape(by_head).permute(0, 2, 3, 1) * d**-0.5
        mixed = (scores if bias is None else scores + bias).softmax(3) @ v.reshape(by_head).transpose(1, 2)
        return self.out(mixed.transpose(1, 2).reshape_as(q))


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
        x = x + self.cross_attention(self.cross_q(self.cross_norm(x)), keys, values, source_bias)
        h = self.feed_norm(x)
        return x + self.down(self.up(h) * F.gelu(self.gate(h)))


def traceable(model: Model) -> Model:
    """A copy with these layers in place of the usual ones."""
    model = copy.deepcopy(model).requires_grad_(False)
    leaner = {Attention: _Attention, EncoderLayer: _EncoderLayer, DecoderLayer: _DecoderLayer}
    for module in model.modules():
        module.__class__ = leaner.get(type(module), type(module))
    return model
