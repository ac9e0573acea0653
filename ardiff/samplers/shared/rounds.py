"""Writing a varying number of tokens in each pass, which `checked-drafts` and `unchecked-drafts` share."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import BlockDrafter
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.randomness import RowNoise

_POSITION_STRIDE = 0x2545F4914F6CDD1D  # any large odd number gives each position a stream of its own


class Writing:
    """The texts of one batch. A position counts from the start token's, 0."""

    def __init__(self, model: Any, encoded: Any, noise: RowNoise, k: int, sampler: "InRounds") -> None:
        self.reader, self.words, self.k = model.block_reader(encoded, k), model.vocabulary, k
        self.temperature, self.N = sampler.temperature, model.architecture.target_length
        self.block = min(self.reader.block, (sampler.draft_length or self.reader.block) + 1)
        self.places = torch.arange(self.block, device=model.device)
        self.texts = noise.keys.new_full((len(noise), self.N + 2 * self.block), PAD)
        self.passes = torch.zeros_like(noise.keys)
        # The rest is for the rows that are still in the batch.
        self.rows, self.keys = torch.arange(len(noise), device=model.device), noise.keys
        self.last = torch.zeros_like(self.rows)  # the position of the newest settled token
        self.ended = torch.zeros_like(self.rows, dtype=torch.bool)

    def choose(self, scores: Tensor, positions: Tensor) -> Tensor:
        """Tokens [R, C] for these positions, from logits [R, C, vocabulary].

        Adding Gumbel noise turns the argmax into a draw. The noise belongs to the row and the position, so a
        draft and its check share it: they mostly agree, and no draft can change what the check draws.
        """
        scores = scores.float()
        if self.temperature:
            noise = RowNoise((self.keys[:, None] + positions * _POSITION_STRIDE).flatten())
            scores = scores + self.temperature * noise.gumbel(scores.shape[2]).view(scores.shape)
        others = scores[..., PAD + 1 :]
        if scores.device.type == "cpu":  # NumPy's argmax is several times as fast
            tokens = torch.from_numpy(others.detach().numpy().argmax(2)) + (PAD + 1)
        else:
            tokens = others.argmax(2) + (PAD + 1)
        if self.reader.prefixes is None:
            return tokens
        given = self.reader.prefixes[self.rows].gather(1, positions.clamp(max=self.N - 1))
        return given.where(given != PAD, tokens)

    def settle(self, tokens: Tensor, counts: Tensor) -> None:
        """End a pass, in which each row has settled the first `counts` [R] of its next `tokens` [R, C]."""
        places = self.places[: tokens.shape[1]]
        tokens = tokens.masked_fill((places >= counts[:, None]) | self.ended[:, None], PAD)
        self.texts[self.rows[:, None], self.last[:, None] + 1 + places] = tokens
        self.passes[self.rows] += ~self.ended
        self.last = (self.last + counts.masked_fill(self.ended, 0)).clamp(max=self.N - 1)
        self.ended = self.ended | (tokens == self.words.end).any(1) | (self.last == self.N - 1)

    def going_on(self, *states: Tensor) -> tuple[Tensor, ...]:
        """The rows of `states` that stay. On a CPU, a source leaves once all its rows have ended."""
        if self.rows.device.type != "cpu" or not (done := self.ended.view(-1, self.k).all(1)).any():
            return states
        self.reader.keep((~done).nonzero()[:, 0])
        kept = (~done).repeat_interleave(self.k)
        own = self.rows, self.keys, self.last, self.ended
        self.rows, self.keys, self.last, self.ended = (each[kept] for each in own)
        return tuple(each[kept] for each in states)

    def tokens(self, draft: Tensor | None = None) -> Tensor:
        """The settled tokens, and after them any `draft` [R, C], with a mask for its padding."""
        texts = self.texts
        if draft is not None:
            places = self.rows[:, None], self.last[:, None] + 1 + self.places[: draft.shape[1]]
            texts = texts.index_put(places, draft.masked_fill(draft == PAD, self.words.mask))
        texts = texts[:, 1 : self.N]
        ends = texts == self.words.end
        return texts.masked_fill(ends.cumsum(1) > ends, PAD)


class InRounds(Sampler):
    needs = BlockDrafter

    temperature: float = Field(default=0.0, ge=0, le=100)  # 0 takes the likeliest tokens
    draft_length: int | None = Field(
        default=None, ge=1
    )  # the most tokens to draft; a whole block's by default

    @abstractmethod
    def write(self, writing: Writing) -> Iterator[Tensor]:
        """Go on until every row has ended. Before each pass, yield the draft of what follows."""

    def prepare(self, model: BlockDrafter, request: Request) -> Run:
        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            writing = Writing(model, encoded, noise, k, self)
            for number, draft in enumerate(self.write(writing)):
                yield Step(number, partial(writing.tokens, draft))
            yield Step(number + 1, writing.tokens, passes=writing.passes)

        return run
