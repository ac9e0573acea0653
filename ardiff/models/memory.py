"""The memory that texts take in a network, by which passes and batches are sized. It errs upwards."""

from dataclasses import dataclass
from typing import Self

import torch

from ardiff.models.model import Blueprint, Model
from ardiff.nn.cpu_attention import MOST_KEPT_SCORES

_FLOAT = 4  # bytes
_LEAST_ROOM = 2**29
# What a layer keeps for the backward pass at each position, in multiples of its width.
_ENCODER_LAYER, _DECODER_LAYER = 22, 38
_COPIES = 3  # of attention's scores and of the logits, with their softmax and their dropout or gradient


def room(device: torch.device, parameters: int) -> int:
    """The bytes for one pass. A CPU gains no speed from more, and cannot report that memory has run out."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory * 3 // 4
    # A pass reads every weight, which must be worth while in a large network too.
    return max(_LEAST_ROOM * (1 if device.type == "cpu" else 4), 2 * _FLOAT * parameters)


def room_for(model: Model) -> int:
    return room(model.device, sum(weight.numel() for weight in model.parameters()))


@dataclass(frozen=True)
class Footprint:
    """Of one source of S tokens, and a target of N."""

    blueprint: Blueprint
    vocabulary: int
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int

    @classmethod
    def of(cls, blueprint: Blueprint, vocabulary: int) -> Self:
        network = blueprint.architecture.network
        if not blueprint.checkpoint:
            layers = network.encoder_layers, network.decoder_layers
            return cls(blueprint, vocabulary, network.width, network.heads, *layers)
        config = blueprint.checkpoint.config
        encoder, decoder = (
            getattr(config, side, config).get_text_config() for side in ("encoder", "decoder")
        )
        shape = encoder.hidden_size, encoder.num_attention_heads
        return cls(
            blueprint, decoder.vocab_size, *shape, encoder.num_hidden_layers, decoder.num_hidden_layers
        )

    def _scores(self, queries: int, keys: int) -> int:
        scores = self.heads * queries * keys
        return _COPIES * (scores if self.blueprint.checkpoint else min(scores, MOST_KEPT_SCORES))

    def _decoder_passes(self, S: int, N: int) -> float:
        """A family may train on several passes, or on a canvas that is longer than the target."""
        if self.blueprint.checkpoint:
            return 1
        cost = self.blueprint.family.cost(self.blueprint, 0, S, N)
        return max(1, (cost.decoder + cost.extra_training / 3) / Model.cost(self.blueprint, 0, S, N).decoder)

    def training(self, S: int, N: int, frozen_encoder: bool = False) -> int:
        D, layers = self.width, 1 if frozen_encoder else self.encoder_layers
        encoder = layers * (_ENCODER_LAYER * S * D + self._scores(S, S))
        decoder = self.decoder_layers * (_DECODER_LAYER * N * D + self._scores(N, N) + self._scores(N, S))
        keys_and_values, logits = self.decoder_layers * 2 * S * D, _COPIES * N * self.vocabulary
        return int(_FLOAT * (encoder + keys_and_values + self._decoder_passes(S, N) * decoder + logits))

    def decoding(self, S: int, k: int) -> int:
        """One encoder layer at work, and what the source and its k candidates have in the decoder's cache."""
        layer = _ENCODER_LAYER * S * self.width + (self._scores(S, S) if self.blueprint.checkpoint else 0)
        cached = self.decoder_layers * 2 * self.width * (S + k * self.blueprint.architecture.target_length)
        return _FLOAT * (layer + cached + k * _COPIES * self.vocabulary)
