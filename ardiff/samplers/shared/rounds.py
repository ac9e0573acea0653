"""Writing a varying number of tokens in each pass, which `checked-drafts` and `unchecked-drafts` share."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import BlockDrafter
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.devices import send
from ardiff.nn.randomness import RowNoise

Array = NDArray[np.int64]
_POSITION_STRIDE = 0x2545F4914F6CDD1D  # any large odd number gives each position a stream of its own


class Writing:
    """The texts of one batch. A position counts from the start token's, 0.

    The bookkeeping is NumPy's, whose small operations cost a fraction of torch's. A card loses nothing by
    that, since the host must learn after each pass whether the texts have ended.
    """

    def __init__(self, model: Any, encoded: Any, noise: RowNoise, k: int, sampler: "InRounds") -> None:
        self.reader, self.words, self.k = model.block_reader(encoded, k), model.vocabulary, k
        self.temperature, self.N = sampler.temperature, model.architecture.target_length
        self.block = min(self.reader.block, (sampler.draft_length or self.reader.block) + 1)
        self.keys, self.device, self.places = noise.keys, model.device, np.arange(self.block)
        self.texts = np.full((len(noise), self.N + 2 * self.block), PAD)
        self.passes = np.zeros(len(noise), np.int64)
        # The rest is for the rows that are still in the batch.
        self.rows = np.arange(len(noise))
        self.last = np.zeros_like(self.rows)  # the position of the newest settled token
        self.ended = np.zeros_like(self.rows, bool)

    def sent(self, array: Array) -> Tensor:
        return send(torch.from_numpy(array), self.device)

    def choose(self, scores: Tensor, ahead: int = 1) -> Tensor:
        """Tokens [R, C] from logits [R, C, vocabulary], of which the first is `ahead` of the last position.

        Adding Gumbel noise turns the argmax into a draw. The noise belongs to the row and the position, so a
        draft and its check share it: they mostly agree, and no draft can change what the check draws.
        """
        positions = self.last[:, None] + self.places[: scores.shape[1]] + ahead
        if self.temperature:
            keys = self.keys[self.sent(self.rows), None] + self.sent(positions) * _POSITION_STRIDE
            gumbel = RowNoise(keys.flatten()).gumbel(scores.shape[2])
            scores = scores.float() + self.temperature * gumbel.view(scores.shape)
        if scores.is_cpu:  # NumPy's argmax is several times as fast
            tokens = torch.from_numpy(scores.float().numpy()[..., PAD + 1 :].argmax(2) + (PAD + 1))
        else:
            tokens = scores[..., PAD + 1 :].argmax(2) + (PAD + 1)
        if self.reader.prefixes is None:
            return tokens
        given = self.reader.prefixes[self.sent(self.rows[:, None]), self.sent(positions.clip(max=self.N - 1))]
        return given.where(given != PAD, tokens)

    def settle(self, tokens: Array, counts: Array) -> None:
        """End a pass, in which each row has settled the first `counts` [R] of its next `tokens` [R, C]."""
        places, counts = self.places[: tokens.shape[1]], np.where(self.ended, 0, counts)
        tokens = np.where(places < counts[:, None], tokens, PAD)
        self.texts[self.rows[:, None], self.last[:, None] + 1 + places] = tokens
        self.passes[self.rows] += ~self.ended
        self.last = np.minimum(self.last + counts, self.N - 1)
        self.ended = self.ended | (tokens == self.words.end).any(1) | (self.last == self.N - 1)

    def going_on(self, *states: Any) -> tuple[Any, ...]:
        """The rows of `states` that stay. On a CPU, a source leaves once all its rows have ended."""
        if self.device.type != "cpu" or not (done := self.ended.reshape(-1, self.k).all(1)).any():
            return states
        self.reader.keep(self.sent(np.flatnonzero(~done)))
        kept = np.flatnonzero(~done.repeat(self.k))
        self.rows, self.last, self.ended = self.rows[kept], self.last[kept], self.ended[kept]
        return tuple(each[kept] for each in states)

    def tokens(self, draft: Tensor | None = None) -> Tensor:
        """The settled tokens, and after them any `draft` [R, C], with a mask for its padding."""
        texts = self.texts.copy()
        if draft is not None:
            places = self.rows[:, None], self.last[:, None] + 1 + self.places[: draft.shape[1]]
            texts[places] = draft.masked_fill(draft == PAD, self.words.mask).cpu().numpy()
        texts = texts[:, 1 : self.N]
        ends = texts == self.words.end
        return torch.from_numpy(np.where(ends.cumsum(1) > ends, PAD, texts))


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
            yield Step(number + 1, writing.tokens, passes=torch.from_numpy(writing.passes))

        return run
