"""Optional bases for families that are built from the shared Transformer layers."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Batch, Blueprint, Model
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.dropout import Dropout
from ardiff.nn.layers import DecoderLayer, Encoder, Folded, Memory, layer_norm, padding_bias


class TextModel(Model):
    """An encoder and a stack of decoder layers."""

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        architecture = self.architecture
        network = architecture.network
        self.encoder = Encoder(network, vocabulary.size, architecture.source_length)
        self.layers = nn.ModuleList(DecoderLayer(network) for _ in range(network.decoder_layers))
        self.positions = nn.Embedding(architecture.target_length, network.width)
        self.output_bias = nn.Parameter(torch.zeros(vocabulary.size))
        self.dropout = Dropout(network.dropout)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def encode(self, batch: Batch) -> Memory:
        states = self.encoder(batch.source)
        layers = cast(Iterable[DecoderLayer], self.layers)
        return Memory(states, padding_bias(batch.source), [layer.cross_kv(states) for layer in layers])

    def fold(self, memory: Memory, queries: int) -> Memory:
        folded = [
            layer.fold(cast(Tensor, source), memory.bias, queries)
            for layer, source in self.layers_with(memory)
        ]
        return memory._replace(keys_values=folded)

    def layers_with(self, memory: Memory) -> Iterable[tuple[DecoderLayer, Tensor | Folded]]:
        return zip(cast(Iterable[DecoderLayer], self.layers), memory.keys_values, strict=True)


class TokenModel(TextModel):
    """Full-width token embeddings in, tied to a softmax out."""

    LABEL_SMOOTHING = 0.1

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        width = self.architecture.network.width
        self.embedding = nn.Embedding(vocabulary.size, width)
        self.final_norm = layer_norm(width)
        for table in (self.embedding, self.positions):
            nn.init.normal_(table.weight, std=0.5 * width**-0.5)

    def embed(self, tokens: Tensor, first_position: int = 0) -> Tensor:
        x = self.embedding(tokens) + self.positions.weight[first_position : first_position + tokens.shape[1]]
        return self.dropout(x * x.shape[-1] ** 0.5)

    def logits(self, x: Tensor) -> Tensor:
        return nn.functional.linear(self.final_norm(x), self.embedding.weight, self.output_bias)

    def log_probabilities(self, x: Tensor) -> Tensor:
        return self.logits(x).float().log_softmax(-1)

    def token_loss(self, x: Tensor, tokens: Tensor, counted: Tensor) -> Tensor:
        weights = counted / counted.sum(1, keepdim=True).clamp(min=1)
        table, bias = self.embedding.weight, self.output_bias
        return weighted_nll(self.final_norm(x), table, bias, tokens, weights, self.LABEL_SMOOTHING)
