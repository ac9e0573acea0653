"""The non-autoregressive Transformer (Gu et al. 2018): each source token says how many tokens it becomes."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.parallel import ParallelModel, Source, room_bias
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import OwnLoop
from ardiff.models.model import Batch, Blueprint, Pairs
from ardiff.models.request import Request
from ardiff.nn.layers import Attention, layer_norm
from ardiff.nn.lengths import inner_lengths
from ardiff.nn.masks import between_start_and_end
from ardiff.nn.randomness import RowNoise
from ardiff.nn.settings import NetworkSettings
from ardiff.nn.source_copies import fertile_copy
from ardiff.nn.word_aligner import WordAligner

_FERTILITIES = 50
_PAIRS_AT_ONCE = 128


class _PositionalAttention(nn.Module):
    """Its queries and keys are positions alone, so it moves words whatever they are."""

    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        D = network.width
        self.qk, self.v = nn.Linear(D, 2 * D, bias=False), nn.Linear(D, D, bias=False)
        self.norm, self.attention = layer_norm(D), Attention(network)

    def forward(self, x: Tensor, positions: Tensor, bias: Tensor) -> Tensor:
        q, k = self.qk(positions).expand(len(x), -1, -1).chunk(2, -1)
        return x + self.attention(q, k, self.v(self.norm(x)), bias)


def _shuffled(pairs: Pairs) -> Iterator[tuple[Tensor, Tensor]]:
    order = np.random.default_rng(0).permutation(len(pairs.source_lengths))
    for first in range(0, len(order), _PAIRS_AT_ONCE):
        source, target = pairs.padded(order[first : first + _PAIRS_AT_ONCE])
        yield torch.from_numpy(source), torch.from_numpy(target)


class Nat(ParallelModel, OwnLoop):
    label = "NAT"
    default_sampler = "own"

    class Decoding(ParallelModel.Decoding):
        fertility_temperature: float = Field(default=0.0, ge=0, le=10)

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        network = self.architecture.network
        self.aligner, self.fertility = WordAligner(vocabulary.size), nn.Linear(network.width, _FERTILITIES)
        self.positional = nn.ModuleList(_PositionalAttention(network) for _ in self.layers)

    def prepare(self, pairs: Pairs) -> None:
        super().prepare(pairs)
        self.aligner.learn(_shuffled(pairs))

    def copied(self, source: Tensor, fertilities: Tensor, N: int) -> Tensor:
        """[R, N]: the start token, each source token as often as its fertility says, and the end token."""
        ends = (source == self.vocabulary.start) | (source == self.vocabulary.end)
        copies = source.gather(1, fertile_copy(fertilities + ends, N))
        return copies.where(room_bias(fertilities.sum(1), N)[:, 0, 0] == 0, PAD)

    def states(self, encoded: Source, fertilities: Tensor, N: int) -> Tensor:
        source = encoded.tokens.repeat_interleave(len(fertilities) // len(encoded.tokens), 0)
        x, bias = self.embed_source(self.copied(source, fertilities, N)), room_bias(fertilities.sum(1), N)
        others = bias.masked_fill(torch.eye(N, dtype=torch.bool, device=self.device), -torch.inf)
        positions = self.positions.weight[:N] * x.shape[2] ** 0.5
        for positional, (layer, source_kv) in zip(
            self.positional, self.layers_with(encoded.memory), strict=True
        ):
            x = positional(x, positions, bias)
            x = layer(x, layer.project(x), others, source_kv, encoded.memory.bias)
        return x

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        encoded, (source, target) = self.encode(batch), batch
        fertilities, lengths = self.aligner.fertilities(source, target), inner_lengths(target)
        logits = self.fertility(encoded.memory.states).float()
        surprise = F.cross_entropy(logits.mT, fertilities.clamp(max=_FERTILITIES - 1), reduction="none")
        words = between_start_and_end(inner_lengths(source), source.shape[1])
        states = self.states(encoded, fertilities, target.shape[1])
        token_loss = self.token_loss(states, target, between_start_and_end(lengths, target.shape[1]))
        return token_loss + ((surprise * words).sum(1) / words.sum(1).clamp(min=1)).sum()

    def choose_fertilities(self, encoded: Source, noise: RowNoise, k: int, temperature: float) -> Tensor:
        """[R, S], cut where the text would outgrow the model's length."""
        logits = self.fertility(encoded.memory.states).float().repeat_interleave(k, 0)
        if temperature:
            chosen = (logits + temperature * noise.gumbel(*logits.shape[1:])).argmax(2)
        else:
            chosen = (logits.softmax(2) * torch.arange(_FERTILITIES, device=self.device)).sum(2)
        words = between_start_and_end(inner_lengths(encoded.tokens), logits.shape[1]).repeat_interleave(k, 0)
        # Rounding the running total keeps the length right, where rounding each mean would not.
        totals = (
            (chosen * words).float().cumsum(1).round().long().clamp(0, self.architecture.target_length - 2)
        )
        return F.pad(totals, (1, 0)).diff()

    def generate(self, encoded: Source, noise: RowNoise, k: int, request: Request) -> tuple[Tensor, Tensor]:
        fertilities = self.choose_fertilities(encoded, noise, k, request.family["fertility_temperature"])
        lengths = fertilities.sum(1)
        N = int(lengths.max()) + 2
        _, tokens = self.likeliest(self.states(encoded, fertilities, N), between_start_and_end(lengths, N))
        return self.tidied(tokens, encoded, request), torch.ones_like(lengths)
