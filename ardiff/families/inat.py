"""Iterative refinement (Lee et al. 2018): a parallel draft, which each later pass rewrites as a whole."""

from collections.abc import Iterator

import torch
from pydantic import Field
from torch import Tensor

from ardiff.families.shared.parallel import LengthFirstModel, Source, room_bias
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.models.request import Request
from ardiff.nn.lengths import inner_lengths
from ardiff.nn.masks import between_start_and_end
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import only_where
from ardiff.nn.source_copies import even_copy


def corrupted(tokens: Tensor, inner: Tensor, rate: float, vocabulary: int, noise: RowNoise) -> Tensor:
    """A struck token is replaced at random, copied over its successor, or swapped with it."""
    N = tokens.shape[1]
    struck, kind = inner & (noise.uniform(N) < rate), (noise.uniform(N) * 3).long()
    moved = struck & (kind > 0) & inner.roll(-1, 1)
    moved = moved & ~moved.roll(1, 1)  # so that no two moves overlap
    result = (noise.uniform(N) * vocabulary).long().where(struck & (kind == 0), tokens)
    result = tokens.roll(-1, 1).where(moved & (kind == 2), result)
    return tokens.roll(1, 1).where(moved.roll(1, 1), result)


class Inat(LengthFirstModel):
    label = "iNAT"

    class Options(LengthFirstModel.Options):
        training_passes: int = Field(default=4, ge=2, le=16)
        denoising: float = Field(default=0.5, ge=0, le=1)  # how often a pass reads a corrupted reference
        corruption: float = Field(default=0.33, ge=0, le=1)

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int:
        return 1000

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        cost = super().cost(blueprint, V, S, N)
        return cost._replace(extra_training=3 * (blueprint.options.training_passes - 1) * cost.decoder)

    def first_states(self, encoded: Source, lengths: Tensor, N: int) -> Tensor:
        source = encoded.tokens.repeat_interleave(len(lengths) // len(encoded.tokens), 0)
        copied = source.gather(1, even_copy(inner_lengths(source) + 2, lengths + 2, N))
        return self.decode(self.embed_source(copied), room_bias(lengths, N), encoded.memory)

    def later_states(self, encoded: Source, draft: Tensor, lengths: Tensor) -> Tensor:
        inner = between_start_and_end(lengths, draft.shape[1])
        framed = draft.masked_fill(~inner, self.vocabulary.end)
        framed[:, 0] = self.vocabulary.start
        return self.decode(self.embed(framed), room_bias(lengths, draft.shape[1]), encoded.memory)

    @torch.no_grad()
    def sampled(self, states: Tensor, wanted: Tensor, noise: RowNoise) -> Tensor:
        def draw(states_and_chance: Tensor) -> tuple[Tensor]:
            below = self.logits(states_and_chance[:, :-1]).float().softmax(1).cumsum(1)
            chance = states_and_chance[:, -1:] * below[:, -1:]
            return (torch.searchsorted(below, chance)[:, 0].clamp(max=self.vocabulary.size - 1),)

        return only_where(wanted, draw, torch.cat([states.float(), noise.uniform(states.shape[1], 1)], 2))[0]

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        encoded, target, options = self.encode(batch), batch.target, self.options
        lengths = inner_lengths(target)
        inner = between_start_and_end(lengths, target.shape[1])
        states = self.first_states(encoded, lengths, target.shape[1])
        loss = self.token_loss(states, target, inner)
        for _ in range(options.training_passes - 1):
            denoises = noise.uniform(1) < options.denoising
            damaged = corrupted(target, inner, options.corruption, self.vocabulary.size, noise)
            draft = damaged.where(denoises, self.sampled(states, inner & ~denoises, noise))
            states = self.later_states(encoded, draft, lengths)
            loss = loss + self.token_loss(states, target, inner)
        return loss / options.training_passes + self.length.loss(encoded.memory, lengths)

    def write(self, encoded: Source, lengths: Tensor, request: Request) -> tuple[Tensor, Tensor, Tensor]:
        *_, last = self.drafts(encoded, lengths, request)
        return last

    def drafts(
        self, encoded: Source, lengths: Tensor, request: Request
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        N = int(lengths.max()) + 2
        changing = between_start_and_end(lengths, N)
        log_p, tokens = self.likeliest(self.first_states(encoded, lengths, N), changing)
        passes = torch.ones_like(lengths)
        for _ in range((request.steps or 1) - 1):
            if self.device.type == "cpu" and not changing.any():  # elsewhere, asking would make the host wait
                break
            yield tokens, log_p, passes
            passes = passes + changing.any(1)
            sureness, rewritten = self.likeliest(self.later_states(encoded, tokens, lengths), changing)
            log_p, rewritten = sureness.where(changing, log_p), rewritten.where(changing, tokens)
            changing, tokens = changing & (rewritten != tokens).any(1, keepdim=True), rewritten
        yield self.tidied(tokens, encoded, request), log_p, passes
