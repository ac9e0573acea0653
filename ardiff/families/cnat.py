"""CNAT (Bao et al. 2021): a chain of coarse word classes, called codes, guides one parallel pass."""

from collections.abc import Iterable
from typing import cast

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.parallel import LengthFirstModel, Source, room_bias
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.models.request import Request
from ardiff.nn.codebook import Codebook
from ardiff.nn.glancing import glance
from ardiff.nn.layers import DecoderLayer, Memory, layer_norm
from ardiff.nn.lengths import inner_lengths
from ardiff.nn.masks import between_start_and_end
from ardiff.nn.paths import best_path, log_sum_over_paths, path_score
from ardiff.nn.randomness import RowNoise
from ardiff.nn.settings import NetworkSettings
from ardiff.nn.source_copies import soft_copy

_COPY_TEMPERATURE = 0.3
_TRANSITION_RANK = 16
_CRF_WEIGHT = 0.5
_DECAY = 0.999


class _CodePredictor(nn.Module):
    """A second decoder, under a linear-chain conditional random field (CRF)."""

    def __init__(self, network: NetworkSettings, codes: int) -> None:
        super().__init__()
        D = network.width
        self.layers = nn.ModuleList(DecoderLayer(network) for _ in range(network.decoder_layers))
        self.norm, self.emit, self.mix = (
            layer_norm(D),
            nn.Linear(D, codes),
            nn.Linear(2 * D, _TRANSITION_RANK),
        )
        self.factors = nn.Parameter(torch.randn(2, codes, _TRANSITION_RANK) * _TRANSITION_RANK**-0.25)

    def forward(self, x: Tensor, bias: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Emissions [R, N, K], and transitions [R, N − 1, K, K] that depend on the states on both sides."""
        for layer in cast(Iterable[DecoderLayer], self.layers):
            x = layer(x, layer.project(x), bias, layer.cross_kv(memory.states), memory.bias)
        h, (before, after) = self.norm(x), self.factors
        mix = self.mix(torch.cat([h[:, :-1], h[:, 1:]], 2))
        transitions = mix @ (before[:, None] * after).flatten(0, 1).T
        return self.emit(h).float(), transitions.unflatten(2, (len(before), -1)).float()


class Cnat(LengthFirstModel):
    label = "CNAT"

    class Options(LengthFirstModel.Options):
        codes: int = Field(default=64, ge=2, le=512)
        glancing: float = Field(default=0.5, ge=0, le=1)

    token_counts: Tensor  # [vocabulary], in this step's targets

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        network, codes = self.architecture.network, self.options.codes
        D = network.width
        self.codebook = Codebook(torch.randn(codes, D) * 0.5 * D**-0.5)
        self.predictor, self.gate = _CodePredictor(network, codes), nn.Linear(2 * D, D)
        self.register_buffer("token_counts", torch.zeros(vocabulary.size), persistent=False)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        cost, predictor = super().cost(blueprint, V, S, N), super().cost(blueprint, 0, S, N).decoder
        return cost._replace(
            decoder=cost.decoder + predictor + 2 * N * _TRANSITION_RANK * blueprint.options.codes**2
        )

    def tallies(self) -> list[Tensor]:
        return [self.token_counts]

    def after_step(self, step: int, steps: int) -> None:
        # The decay ramps up, or in a short run the codes would lag far behind the embeddings.
        self.codebook.follow(self.embedding.weight, self.token_counts, min(_DECAY, (1 + step) / (10 + step)))

    def copied(self, memory: Memory, lengths: Tensor, N: int) -> Tensor:
        B, S, D = memory.states.shape
        source_lengths = memory.lengths.repeat_interleave(len(lengths) // B)
        weights = soft_copy(source_lengths, lengths + 2, S, N, _COPY_TEMPERATURE)
        return (weights.view(B, -1, S) @ memory.states).view(-1, N, D)

    def states(self, copied: Tensor, codes: Tensor, bias: Tensor, memory: Memory) -> Tensor:
        vectors = F.embedding(codes, self.codebook.vectors) * copied.shape[2] ** 0.5
        gate = self.gate(torch.cat([copied, vectors], 2)).sigmoid()
        return self.decode(self.placed(gate * copied + (1 - gate) * vectors), bias, memory)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        memory, target = self.encode(batch).memory, batch.target
        lengths, N, present = inner_lengths(target), target.shape[1], target != PAD
        if self.training:
            self.token_counts.index_add_(0, target.flatten(), present.flatten().float())
        copied, bias = self.copied(memory, lengths, N), room_bias(lengths, N)
        chain = (*self.predictor(self.placed(copied), bias, memory), lengths + 2)
        with torch.no_grad():
            codes, predicted = self.codebook.nearest(self.embedding(target)), best_path(*chain)
            shown = codes.where(glance(predicted != codes, present, self.options.glancing, noise), predicted)
        crf_loss = ((log_sum_over_paths(*chain) - path_score(codes, *chain)) / (lengths + 2)).sum()
        states = self.states(copied, shown, bias, memory)
        token_loss = self.token_loss(states, target, between_start_and_end(lengths, N))
        return token_loss + _CRF_WEIGHT * crf_loss + self.length.loss(memory, lengths)

    def write(self, encoded: Source, lengths: Tensor, request: Request) -> tuple[Tensor, Tensor, Tensor]:
        memory, N = encoded.memory, int(lengths.max()) + 2
        copied, bias = self.copied(memory, lengths, N), room_bias(lengths, N)
        emissions, transitions = self.predictor(self.placed(copied), bias, memory)
        codes = best_path(emissions, transitions, lengths + 2)
        log_p, tokens = self.likeliest(
            self.states(copied, codes, bias, memory), between_start_and_end(lengths, N)
        )
        return (
            self.tidied(tokens, encoded, request),
            log_p,
            torch.full_like(lengths, 2),
        )  # the predictor is a decoder too
