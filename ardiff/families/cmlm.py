"""The conditional masked language model (Ghazvininejad et al. 2019): it fills masked tokens in parallel."""

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import MaskFiller
from ardiff.models.model import Batch, Blueprint
from ardiff.nn.layers import Memory, padding_bias
from ardiff.nn.lengths import LengthClassifier, inner_lengths
from ardiff.nn.masks import between_start_and_end, lowest
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import only_where


class Cmlm(TokenModel, MaskFiller):
    label = "CMLM"
    default_sampler = "mask-predict"

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.length = LengthClassifier(self.architecture.network.width, self.architecture.target_length)

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int:
        return max(blueprint.architecture.target_length, 1000)

    def states(self, tokens: Tensor, memory: Memory) -> Tensor:
        x, bias = self.embed(tokens), padding_bias(tokens)
        for layer, source_kv in self.layers_with(memory):
            x = layer(x, layer.project(x), bias, source_kv, memory.bias)
        return x

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        memory, target = self.encode(batch), batch.target
        lengths = inner_lengths(target)
        inner = between_start_and_end(lengths, target.shape[1])
        order = noise.uniform(target.shape[1]).masked_fill(~inner, 2)
        masked = lowest(order, noise.integers(lengths) + 1) & inner
        states = self.states(target.masked_fill(masked, self.vocabulary.mask), memory)
        return self.token_loss(states, target, masked) + self.length.loss(memory, lengths)

    def likeliest_lengths(self, encoded: Memory) -> Tensor:
        return self.length.likeliest(encoded)

    def fill(self, encoded: Memory, tokens: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        def likeliest(states: Tensor) -> tuple[Tensor, Tensor]:
            log_p = self.log_probabilities(states)
            log_p[:, PAD] = -torch.inf
            return log_p.max(1)

        sureness, filled = only_where(wanted, likeliest, self.states(tokens, encoded))
        return sureness, filled
