"""Watching a sentence emerge (Figure 3): a sampler's steps are noted while it makes the candidates."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.decoding.candidates import CandidateMaker, Steer
from ardiff.models.interfaces import Editor, NextToken
from ardiff.models.sampler import Step, sampler_class
from ardiff.nn.drafts import shared_subsequence
from ardiff.nn.randomness import RowNoise
from ardiff.reading.examples import Example
from ardiff.tokens.tokenizer import Tokenizer

_MOST_INTERVALS = 100  # of a longer run, only every second, fourth, eighth … step is noted
_MASK = " ___"


class Course(NamedTuple):
    """One candidate's way to its text. Row i is the state after `steps[i]`, and columns are positions."""

    steps: list[int]
    tokens: list[list[str]]
    logits: list[list[float]]  # 0 unless they were asked for, and the sampler gives them


class WatchedPool(NamedTuple):
    texts: list[str]
    course: Callable[[int], Course]  # of the candidate with this number


class _State(NamedTuple):
    step: int
    tokens: Tensor  # [rows, positions], or [positions] for one row
    logits: Tensor

    @classmethod
    def read(cls, step: Step, with_logits: bool) -> "_State":
        tokens = step.tokens().to("cpu", copy=True)  # a sampler may write over its tensors
        logits = step.logits().to("cpu", copy=True) if with_logits and step.logits else torch.zeros(())
        return cls(step.number, tokens, logits.expand(tokens.shape))

    def row(self, row: int) -> "_State":
        return _State(self.step, self.tokens[row], self.logits[row])


class _Recording:
    """The steps of one batch."""

    def __init__(self) -> None:
        self.earlier: list[_State] = []

    def following(self, steps: Iterator[Step], with_logits: bool) -> Iterator[Step]:
        stride = 1
        for count, step in enumerate(steps):
            if count % stride == 0:
                self.earlier.append(_State.read(step, with_logits))
            if len(self.earlier) > _MOST_INTERVALS + 1:
                self.earlier, stride = self.earlier[::2], 2 * stride
            yield step
        self.last = _State.read(step, with_logits)
        self.earlier = [state for state in self.earlier if state.step != step.number]
        self.order = range(len(self.last.tokens)) if step.order is None else step.order.tolist()
        self.rows_end_alone = step.passes is not None

    def states(self, row: int) -> list[_State]:
        return [*(state.row(self.order[row]) for state in self.earlier), self.last.row(row)]


def watched_pools(
    maker: CandidateMaker,
    sources: Sequence[str],
    candidates: range,
    steer: Steer | None = None,
    with_logits: bool = False,
) -> list[WatchedPool]:
    """`maker.pools` with each candidate's course. The batches are the same, and so are the texts."""
    recorded: dict[tuple[int, int], tuple[_Recording, int]] = {}  # by source and candidate, with the row

    def run(batch: list[int], encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
        recording = _Recording()
        for row in range(len(noise)):
            recorded[batch[row // k], noise.first + row % k] = recording, row
        return recording.following((steer(batch) if steer else maker.run)(encoded, noise, k), with_logits)

    def course(source: int, candidate: int) -> Course:
        if (source, candidate) not in recorded:  # a blank source is not decoded
            return Course([0], [[]], [[]])
        return _course(maker, *recorded[source, candidate])

    pools = maker.pools(sources, candidates, lambda batch: partial(run, batch))
    return [WatchedPool(texts, partial(course, source)) for source, texts in enumerate(pools)]


def trace(maker: CandidateMaker, example: Example) -> dict[str, Any]:
    """The course of a source's first candidate, as it is stored."""
    (pool,) = watched_pools(maker, [example.source], range(1), with_logits=True)
    return {"source": example.source, "reference": example.references[0], **pool.course(0)._asdict()}


def _course(maker: CandidateMaker, recording: _Recording, row: int) -> Course:
    assert maker.tokenizer is not None
    needs, states = sampler_class(maker.model.blueprint, maker.request).needs, recording.states(row)
    steps = [state.step for state in states]
    table = torch.nn.utils.rnn.pad_sequence([state.tokens for state in states], True, PAD)
    logits = torch.nn.utils.rnn.pad_sequence([state.logits.float() for state in states], True).tolist()
    table[-1, table[-1] == maker.tokenizer.mask] = PAD  # the output has no masks
    tokens = [pieces(maker.tokenizer, ids) for ids in table.tolist()]
    if issubclass(needs, NextToken) and len(states) == 1:
        return _from_the_left(tokens[0], logits[0])
    if issubclass(needs, Editor):
        places = _in_columns(table)
        tokens, logits = _placed(tokens, places, ""), _placed(logits, places, 0.0)
    count = len(steps)
    while recording.rows_end_alone and count > 1 and tokens[count - 1] == tokens[count - 2]:
        count -= 1  # it only waited for the rest of its batch
    return Course(steps[:count], tokens[:count], logits[:count])


def pieces(tokenizer: Tokenizer, row: list[int]) -> list[str]:
    """Each token's share of the row's text. A character that tokens split belongs to the last of them."""
    places = [place for place, token in enumerate(row) if token != PAD]
    beginnings = tokenizer.decode(row[: place + 1] for place in places)
    shares, done = [""] * len(row), 0
    for place, beginning in zip(places, beginnings, strict=True):
        agreeing = takewhile(bool, map(str.__eq__, beginning[done:], beginnings[-1][done:]))
        end = done + sum(agreeing)
        share = _MASK if row[place] == tokenizer.mask else beginnings[-1][done:end]
        shares[place] = f" {share}" if end and not done else share  # the text's first word lost its space
        done = end
    return shares


def _from_the_left(tokens: list[str], logits: list[float]) -> Course:
    """Each token of a left-to-right text took one step, so its sampler need not yield them."""
    length = max((place for place, token in enumerate(tokens, 1) if token), default=0)
    steps = list(range(length + 1))
    return Course(steps, [tokens[:n] + [""] * (length - n) for n in steps], [logits[:length]] * len(steps))


def _in_columns(drafts: Tensor) -> list[list[int | None]]:
    """Edits shift tokens, so give each a column for life. For each draft and column, the token's place."""
    earlier = torch.cat([torch.full_like(drafts[:1], PAD), drafts[:-1]])
    staying, stayed = (marks.tolist() for marks in shared_subsequence(earlier, drafts))
    columns: list[int] = []  # a name for every token that there ever was, from left to right
    places: list[dict[int, int]] = [{}]  # of each draft's tokens, by their names
    for draft, stays, old in zip(drafts.tolist(), staying, stayed, strict=True):
        survivors = (name for name, place in places[-1].items() if stays[place])
        places.append({})
        column = 0
        for place in (place for place, token in enumerate(draft) if token != PAD):
            if old[place]:
                column = columns.index(next(survivors))
            else:
                columns.insert(column, len(columns))
            places[-1][columns[column]] = place
            column += 1
    return [[own.get(name) for name in columns] for own in places[1:]]


def _placed(rows: list[list[Any]], places: list[list[int | None]], blank: object) -> list[list[Any]]:
    return [[blank if p is None else row[p] for p in own] for row, own in zip(rows, places, strict=True)]
