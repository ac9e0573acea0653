"""Beam search and its one-beam shortcut, which the samplers `greedy`, `beam` and `diverse-beam` share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_TOKENS, PAD
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Attending, NextToken, Stepper
from ardiff.models.model import Blueprint, Model
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.randomness import RowNoise
from ardiff.samplers.shared.rules import with_coverage_penalty, within_lengths, without_repeats

_WORTH_DROPPING = 0.2  # the share of rows that must have ended, since dropping them copies the others


class Frame(NamedTuple):
    """The tokens around a text, and how many may follow the start token."""

    start: int
    end: int
    length: int

    @classmethod
    def of(cls, model: Model) -> "Frame":
        return cls(model.vocabulary.start, model.vocabulary.end, model.architecture.target_length - 1)


class Search(Sampler):
    needs = NextToken
    ranked = True

    length_penalty: float = Field(default=1.0, ge=0, le=10)
    length_offset: float = Field(default=0.0, ge=0, le=MAX_TOKENS)
    min_length: int = Field(default=0, ge=0)  # these two leave out the start and end tokens
    max_length: int | None = Field(default=None, ge=1)
    no_repeat_ngram: int = Field(default=0, ge=0)  # 0 allows any repeat
    coverage_penalty: float = Field(default=0.0, ge=0, le=1000)

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if self.max_length is not None and self.max_length < self.min_length:
            raise ValueError(f"min_length {self.min_length} exceeds max_length {self.max_length}. Lower it.")
        return self

    def check(self, blueprint: Blueprint) -> None:
        architecture = blueprint.architecture
        if self.min_length > (room := architecture.target_length - 2):
            raise UserError(f"min_length must be at most {room} for this model, not {self.min_length}.")
        if self.coverage_penalty and not issubclass(blueprint.family, Attending):
            raise UserError(
                f"the {architecture.family.name} family does not show its attention to the source, "
                "which coverage_penalty needs. Set it only for models that do, such as the CopyNets."
            )

    @abstractmethod
    def layout(self, k: int) -> tuple[int, int, float]:
        """The number of groups, the beams in each, and what a group pays for agreeing with an earlier one."""

    def stepper(self, model: Any, encoded: Any, k: int) -> Stepper:
        if self.coverage_penalty:
            return with_coverage_penalty(model.attending_stepper(encoded, k), self.coverage_penalty)
        return model.stepper(encoded, k)

    def with_rules(self, step: Stepper, words: Vocabulary) -> Stepper:
        if self.no_repeat_ngram:
            step = without_repeats(step, self.no_repeat_ngram)
        if self.min_length or self.max_length:
            step = within_lengths(step, words, self.min_length, self.max_length)
        return step

    def prepare(self, model: Any, request: Request) -> Run:
        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            groups, beams, diversity = self.layout(k)
            frame, shape = Frame.of(model), (len(noise) // k, groups, beams)
            if groups * beams == 1 and model.device.type == "cpu":
                # A coverage penalty is the same for all next tokens, so one beam cannot feel it.
                step = self.with_rules(model.greedy_stepper(encoded), model.vocabulary)
                found = greedy_search(step, frame, shape[0])[:, None]
            else:
                step = self.with_rules(self.stepper(model, encoded, groups * beams), model.vocabulary)
                penalties = self.length_penalty, diversity, self.length_offset
                found = beam_search(step, frame, shape, model.device, *penalties)
            # Every beam is computed until the last of its source's has ended.
            passes = ((found != PAD).sum(2).amax(1) * (groups * beams / k)).repeat_interleave(k)
            yield Step(found.shape[2], lambda: found.expand(-1, k, -1).flatten(0, 1), passes=passes)

        return run


def greedy_search(step: Stepper, frame: Frame, sources: int) -> Tensor:
    """[sources, length] tokens, as `beam_search` finds them with one beam. Ended rows leave the batch.

    The bookkeeping is NumPy's, whose argmax is several times as fast as torch's.
    """
    found = np.full((sources, frame.length), PAD, np.int64)
    rows, last, parents = np.arange(sources), np.full(sources, frame.start, np.int64), None
    ended = np.zeros(sources, bool)
    for position in range(frame.length):
        scores = step(torch.from_numpy(last), parents).detach().float().numpy()
        scores[:, PAD] = -np.inf
        found[rows, position] = last = scores.argmax(1)
        ended |= last == frame.end
        count, parents = np.count_nonzero(ended), None
        if count == len(rows):
            break
        if count >= _WORTH_DROPPING * len(rows):
            (going_on,) = (~ended).nonzero()
            rows, last, ended = rows[going_on], last[going_on], ended[going_on]
            parents = torch.from_numpy(going_on)
    after_end = np.logical_or.accumulate(found == frame.end, 1)[:, :-1]
    found[:, 1:][after_end] = PAD  # a row writes on while it waits to be dropped
    return torch.from_numpy(found[:, : position + 1])


def beam_search(
    step: Stepper,
    frame: Frame,
    shape: tuple[int, int, int],
    device: torch.device,
    length_penalty: float,
    diversity: float = 0.0,
    length_offset: float = 0.0,
) -> Tensor:
    """[sources, groups · beams, length] tokens, best first by log-probability / (offset + length)^penalty.

    `shape` is (sources, groups, beams in a group). A group pays `diversity` for each earlier group that chose
    the same token at this position (Vijayakumar et al. 2016). An ended hypothesis keeps its place only while
    its normalised score is among the best.
    """
    sources, groups, beams = shape
    scores = torch.full(shape, -torch.inf, device=device)
    scores[..., 0] = 0  # the beams start out identical, so only one may branch
    lengths = torch.full(shape, float(length_offset), device=device)
    ended = torch.zeros(shape, dtype=torch.bool, device=device)
    history = torch.full((scores.numel(), 1), frame.start, device=device)
    first_row = torch.arange(0, scores.numel(), beams, device=device).view(sources, groups, 1)
    parents = None
    for _ in range(frame.length):
        log_p = step(history[:, -1], parents).view(*shape, -1).masked_fill(ended[..., None], -torch.inf)
        log_p[..., PAD] = torch.where(ended, 0, -torch.inf)
        totals, lengths = scores[..., None] + log_p, lengths + ~ended
        vocabulary = totals.shape[-1]
        taken = totals.new_zeros(sources, vocabulary)
        choices = []
        for group in range(groups):
            value = totals[:, group] - diversity * taken[:, None] if group else totals[:, group]
            choice = (value / lengths[:, group, :, None] ** length_penalty).flatten(1).topk(beams).indices
            token = choice % vocabulary
            taken.scatter_add_(1, token, (token != PAD).to(taken.dtype))
            choices.append(choice)
        choice = torch.stack(choices, 1)
        beam, token = choice // vocabulary, choice % vocabulary
        scores, lengths = totals.flatten(2).gather(2, choice), lengths.gather(2, beam)
        ended = (token == frame.end) | (token == PAD)
        parents = (first_row + beam).flatten()
        history = torch.cat([history[parents], token.view(-1, 1)], 1)
        if ended.all():
            break
    order = (scores / lengths**length_penalty).flatten(1).argsort(dim=1, descending=True, stable=True)
    return history[:, 1:].view(sources, groups * beams, -1).take_along_dim(order[..., None], 1)
