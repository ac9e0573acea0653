"""What NAT, iNAT and CNAT share: a decoder with one position for each token of the output."""

from typing import NamedTuple

import torch
from torch import Tensor

from ardiff.families.shared.repeats import Repeats
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import FixedLength
from ardiff.models.model import Batch, Blueprint, Pairs
from ardiff.models.request import Request
from ardiff.nn.layers import Memory
from ardiff.nn.lengths import LengthClassifier
from ardiff.nn.rounding import only_where


class Source(NamedTuple):
    tokens: Tensor  # [B, S]
    memory: Memory


def room_bias(lengths: Tensor, N: int) -> Tensor:
    """[R, 1, 1, N]: hides what lies beyond texts of these `lengths` and their start and end tokens."""
    return torch.where(torch.arange(N, device=lengths.device) < lengths[:, None] + 2, 0.0, -torch.inf)[
        :, None, None
    ]


class ParallelModel(TokenModel):
    class Decoding(TokenModel.Decoding):
        merge_repeats: bool = True

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.repeats = Repeats(vocabulary.size)

    def prepare(self, pairs: Pairs) -> None:
        self.repeats.learn(pairs)

    def encode(self, batch: Batch) -> Source:  # type: ignore[override]
        return Source(batch.source, super().encode(batch))

    def placed(self, x: Tensor) -> Tensor:
        """The decoder's input, from vectors [R, N, D] that lack their positions."""
        return self.dropout(x + self.positions.weight[: x.shape[1]] * x.shape[2] ** 0.5)

    def embed_source(self, tokens: Tensor) -> Tensor:
        return self.placed(self.encoder.norm(self.encoder.tokens(tokens)))

    def decode(self, x: Tensor, bias: Tensor, memory: Memory) -> Tensor:
        for layer, source in self.layers_with(memory):
            x = layer(x, layer.project(x), bias, source, memory.bias)
        return x

    def likeliest(self, states: Tensor, wanted: Tensor) -> list[Tensor]:
        """The log-probability and the id [R, N] of the likeliest token where `wanted`, and 0 elsewhere."""
        return only_where(wanted, lambda x: self.log_probabilities(x).max(1), states)

    def tidied(self, tokens: Tensor, encoded: Source, request: Request) -> Tensor:
        return self.repeats.merged(tokens, encoded.tokens) if request.family["merge_repeats"] else tokens


class LengthFirstModel(ParallelModel, FixedLength):
    default_sampler = "length-beam"

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.length = LengthClassifier(self.architecture.network.width, self.architecture.target_length)

    def likeliest_lengths(self, encoded: Source) -> Tensor:
        return self.length.likeliest(encoded.memory)
