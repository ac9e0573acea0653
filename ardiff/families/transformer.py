"""The autoregressive Transformer (Vaswani et al. 2017): it writes one token at a time."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.interfaces import Exportable, Graph, NextToken, Stepper, TextScorer
from ardiff.models.model import Batch
from ardiff.nn.layers import DecoderLayer, Memory
from ardiff.nn.randomness import RowNoise
from ardiff.nn.stepping import keys_and_values_by_head, step_layer


class Transformer(TokenModel, NextToken, TextScorer, Exportable):
    """p(y | x) = Π p(y_n | y_1 … y_(n − 1), x), learned by cross-entropy with label smoothing of 0.1."""

    label = "Transformer"
    default_sampler = "beam"

    def states(self, prefix: Tensor, memory: Memory) -> Tensor:
        """The decoder's output [R, N, D] for all tokens `prefix` [R, N], given the encoded source."""
        N = prefix.shape[1]
        causal = torch.full((N, N), -torch.inf, device=prefix.device).triu(1)
        x = self.embed(prefix)
        for layer, source_kv in self.layers_with(memory):
            x = layer(x, layer.project(x), causal, source_kv, memory.bias)
        return x

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        prefix, following = batch.target[:, :-1], batch.target[:, 1:]
        return self.token_loss(self.states(prefix, self.encode(batch)), following, following != PAD)

    def mean_log_probabilities(self, encoded: Memory, texts: Tensor) -> Tensor:
        log_p, counted = self.log_probabilities(self.states(texts[:, :-1], encoded)), texts[:, 1:] != PAD
        return log_p.gather(2, texts[:, 1:, None])[..., 0].where(counted, 0).sum(1) / counted.sum(1)

    def encode(self, batch: Batch) -> Memory:
        return self.exported.get("encode", super().encode)(batch)

    def stepper(self, encoded: Memory, k: int) -> Stepper:
        if self.exported and not self._replaces("log_probabilities"):
            logits = self._exported_logits(encoded, k)
            return lambda tokens, parents: logits(tokens, parents).log_softmax(-1)
        states = self._newest_states(encoded, k)
        return lambda tokens, parents: self.log_probabilities(states(tokens, parents))

    def greedy_stepper(self, encoded: Memory) -> Stepper:
        if self._replaces("stepper") or self._replaces("log_probabilities"):
            return super().greedy_stepper(encoded)
        if self.exported:
            return self._exported_logits(encoded, 1)
        states = self._newest_states(encoded, 1)
        return lambda tokens, parents: self.logits(states(tokens, parents))

    def _replaces(self, method: str) -> bool:
        """A shortcut must not go around a subclass's own method."""
        return getattr(type(self), method) is not getattr(Transformer, method)

    def _newest_states(self, encoded: Memory, k: int) -> Stepper:
        """Like a stepper, but it gives states [R, D]. With k = 1, `parents` may drop rows.

        The earlier positions' keys and values are cached, in the type that the layers compute in.
        """
        sources, _, width = encoded.states.shape
        shape = (len(self.layers), 2, sources * k, self.architecture.target_length, width)
        like = encoded.keys_values[0]
        assert isinstance(like, Tensor)
        cache, length = like.new_empty(shape), 0
        layers, bias = list(self.layers_with(encoded)), encoded.bias

        def advance(tokens: Tensor, parents: Tensor | None) -> Tensor:
            nonlocal cache, length, layers, bias
            if parents is not None:
                cache[:, :, : len(parents), :length] = cache[:, :, parents, :length]
                if len(parents) < cache.shape[2]:
                    cache, bias = cache[:, :, : len(parents)], bias[parents]
                    layers = [(layer, cast(Tensor, source_kv)[parents]) for layer, source_kv in layers]
            x = self.embed(tokens[:, None], length)
            length += 1
            so_far = cache[:, :, :, :length].flatten(0, 1).unbind()
            for (layer, source_kv), keys, values in zip(layers, so_far[::2], so_far[1::2], strict=True):
                query, keys[:, -1:], values[:, -1:] = layer.project(x)
                x = layer(x, (query, keys, values), None, source_kv, bias)
            return x[:, 0]

        return advance

    def _exported_logits(self, encoded: Memory, k: int) -> Stepper:
        sources, bias = keys_and_values_by_head(encoded, self.architecture.network.heads), encoded.bias
        B, H, _, d = sources[0].shape
        past = [torch.empty(B * k, H, 0, d)] * len(sources)

        def advance(tokens: Tensor, parents: Tensor | None) -> Tensor:
            nonlocal past, sources, bias
            if parents is not None:
                if len(parents) < len(past[0]):
                    sources, bias = [part[parents] for part in sources], bias[parents]
                past = [part.index_select(0, parents) for part in past]
            logits, *past = self.exported.get("advance", self._advance)(tokens, past, sources, bias)
            return logits

        return advance

    def _advance(
        self, tokens: Tensor, past: list[Tensor], sources: list[Tensor], bias: Tensor
    ) -> list[Tensor]:
        """The next logits, and then the longer `past`."""
        x, present = self.embed(tokens[:, None], past[0].shape[2]).flatten(1), []
        for i, layer in enumerate(cast(Iterable[DecoderLayer], self.layers)):
            x, *longer = step_layer(layer, x, past[2 * i : 2 * i + 2], sources[2 * i : 2 * i + 2], bias)
            present += longer
        return [self.logits(x), *present]

    def graphs(self, batch: Batch, k: int) -> dict[str, Graph]:
        memory, tokens = super().encode(batch), batch.source[:, 1].repeat_interleave(k)
        sources = keys_and_values_by_head(memory, self.architecture.network.heads)
        written = min(k, self.architecture.target_length) - 1
        past = [part[:, :, :written].repeat_interleave(k, 0) for part in sources]
        return {
            "encode": Graph(super().encode, (batch,)),
            "advance": Graph(self._advance, (tokens, past, sources, memory.bias)),
        }
