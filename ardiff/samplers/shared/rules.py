"""Rules for a left-to-right search. Each wraps a stepper, and follows the rows as they are reordered."""

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import AttendingStepper, Stepper


def without_repeats(step: Stepper, n: int) -> Stepper:
    """No run of n tokens may occur twice in a text."""
    history: Tensor | None = None

    def blocked(tokens: Tensor, parents: Tensor | None) -> Tensor:
        nonlocal history
        history = tokens.new_empty(len(tokens), 0) if history is None else history
        history = torch.cat([history if parents is None else history[parents], tokens[:, None]], 1)
        log_p, written = step(tokens, parents), history.shape[1]
        if written < n:
            return log_p
        runs = history.unfold(1, n, 1)
        begun_again = (runs[..., :-1] == history[:, None, written - n + 1 :]).all(2)
        return log_p.scatter(1, runs[..., -1].where(begun_again, PAD), -torch.inf)

    return blocked


def within_lengths(step: Stepper, words: Vocabulary, fewest: int, most: int | None) -> Stepper:
    """The end token cannot come before `fewest` tokens, and must come after `most`."""
    written = -1

    def bounded(tokens: Tensor, parents: Tensor | None) -> Tensor:
        nonlocal written
        log_p, written = step(tokens, parents), written + 1
        if written >= fewest and written != most:
            return log_p
        ids = torch.arange(log_p.shape[1], device=log_p.device)
        if written == most:
            return log_p.masked_fill(ids != words.end, -torch.inf)
        # A model that may not end would otherwise mark time with tokens that are never shown.
        return log_p.masked_fill((ids == words.end) | (ids == words.start) | (ids == words.mask), -torch.inf)

    return bounded


def with_coverage_penalty(step: AttendingStepper, weight: float) -> Stepper:
    """A text pays `weight` · Σⱼ max(0, cⱼ − 1), where cⱼ is all its attention to source position j.

    This is the penalty of Gehrmann et al. (2018). Each token pays what its step adds to the sum.
    """
    coverage: Tensor | None = None

    def excess(attended: Tensor) -> Tensor:
        return (attended - 1).relu().sum(1, keepdim=True)

    def penalised(tokens: Tensor, parents: Tensor | None) -> Tensor:
        nonlocal coverage
        log_p, attention = step(tokens, parents)
        before = log_p.new_zeros(attention.shape) if coverage is None else coverage
        before = before if parents is None else before[parents]
        coverage = before + attention
        return log_p - weight * (excess(coverage) - excess(before))

    return penalised
