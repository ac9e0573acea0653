"""Making a model keep templates. Its interface is wrapped, so that every sampler of that interface obeys."""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ardiff.core.errors import UserError
from ardiff.core.limits import PAD
from ardiff.decoding.templates import Template
from ardiff.models.interfaces import (
    Attending,
    BlockDrafter,
    BlockReader,
    ContinuousTime,
    Denoiser,
    Denoising,
    Editor,
    Guess,
    Guesser,
    Infilling,
    MaskFiller,
    NextToken,
)
from ardiff.models.model import Model
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Step, prepare_sampler, sampler_class
from ardiff.nn.devices import send
from ardiff.nn.drafts import Draft
from ardiff.nn.randomness import RowNoise

Steering = Callable[[Any, Request, Sequence[Template]], Run]  # the templates are a batch's, one per source


def steering_for(model: Model, request: Request, templates: Sequence[Template]) -> Steering:
    """Refuses a model that cannot keep these templates."""
    needs, family = sampler_class(model.blueprint, request).needs, model.architecture.family.name
    gaps = not all(template.is_prefix for template in templates)
    if issubclass(needs, MaskFiller):
        return _among_masks
    if issubclass(needs, Editor):
        return _between_slots
    diffuses = issubclass(needs, Denoiser | ContinuousTime)
    if diffuses and isinstance(model, Infilling) and model.token_states() is not None:
        if gaps and model.reads_only_left:
            raise UserError(
                f"this {family} model reads only the words to the left, so it cannot fill a gap before fixed "
                "text. Give it a prefix, or train it with context: all."
            )
        return _in_noise
    if not issubclass(needs, NextToken):
        raise UserError(
            f"this {family} model can keep neither a prefix nor a template: it cannot be told which token "
            "stands where. Use cmlm, levt, or ardiff with a full canvas"
            + ("." if gaps else ", or a left-to-right family such as transformer.")
        )
    if gaps:
        raise UserError(
            f"the {family} family writes from left to right, so it cannot fill a gap before fixed text. "
            "Give it a prefix, or use cmlm, levt or ardiff."
        )
    return _from_the_left


def _table(model: Model, rows: Sequence[list[int]]) -> Tensor:
    """[rows, N]: each after a start token, and then padded."""
    N = model.architecture.target_length
    padded = [[model.vocabulary.start, *row, *[PAD] * (N - 1 - len(row))] for row in rows]
    return send(torch.tensor(padded), model.device)


class _Forcing:
    """Wraps one stepper. Within its prefix, a row's next token is certain."""

    def __init__(self, step: Callable[..., Any], prefixes: Tensor, longest: int) -> None:
        self.step, self.prefixes, self.longest, self.position = step, prefixes, longest, 0

    def __call__(self, tokens: Tensor, parents: Tensor | None) -> Tensor:
        return self._forced(self.step(tokens, parents), parents)

    def attending(self, tokens: Tensor, parents: Tensor | None) -> tuple[Tensor, Tensor]:
        log_p, attention = self.step(tokens, parents)
        return self._forced(log_p, parents), attention

    def _forced(self, log_p: Tensor, parents: Tensor | None) -> Tensor:
        self.position += 1
        if self.position > self.longest:
            return log_p
        self.prefixes = self.prefixes if parents is None else self.prefixes[parents]
        given = self.prefixes[:, self.position, None]
        return log_p.where(given == PAD, torch.full_like(log_p, -torch.inf).scatter_(1, given, 0))


def _from_the_left(model: Any, request: Request, templates: Sequence[Template]) -> Run:
    prefixes = _table(model, [template.pieces[0] for template in templates])

    def forcing(step: Callable[..., Any], k: int) -> _Forcing:
        return _Forcing(step, prefixes.repeat_interleave(k, 0), max(template.fixed for template in templates))

    def block_reader(encoded: Any, k: int) -> BlockReader:
        reader = model.block_reader(encoded, k)
        reader.prefixes = prefixes.repeat_interleave(k, 0)
        return reader

    view = copy.copy(model)
    view.stepper = lambda encoded, k: forcing(model.stepper(encoded, k), k)
    view.greedy_stepper = lambda encoded: forcing(model.greedy_stepper(encoded), 1)
    if isinstance(model, Attending):
        view.attending_stepper = lambda encoded, k: forcing(model.attending_stepper(encoded, k), k).attending
    if isinstance(model, BlockDrafter):
        view.block_reader = block_reader

    def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
        for last in prepare_sampler(view, request)(encoded, noise, k):
            yield last
        for template, text in zip(templates, _texts(model, last.tokens()[::k]), strict=True):
            if text[: template.fixed] != template.pieces[0]:
                raise UserError(
                    f"the sampler {request.sampler.name} forbids a prefix. "
                    "Change the prefix, or lift the sampler's limits on length and repeats."
                )

    return run


def _texts(model: Model, tokens: Tensor) -> list[list[int]]:
    words = model.vocabulary
    return [[t for t in row if t not in (PAD, words.start, words.end, words.mask)] for row in tokens.tolist()]


def _layouts(
    model: Model, request: Request, templates: Sequence[Template], encoded: Any, noise: RowNoise, k: int
) -> list[list[int]]:
    """Each row's template with masks for its gaps, whose lengths come from a free draft of that row."""
    (last,) = deque(prepare_sampler(model, request)(encoded, copy.copy(noise), k), maxlen=1)
    room, mask = model.architecture.target_length - 2, model.vocabulary.mask
    return [
        templates[row // k].laid_out(text, room, mask)
        for row, text in enumerate(_texts(model, last.tokens()))
    ]


def _among_masks(model: Any, request: Request, templates: Sequence[Template]) -> Run:
    def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
        mask = model.vocabulary.mask
        layouts = [layout or [mask] for layout in _layouts(model, request, templates, encoded, noise, k)]
        lengths, table = torch.tensor([len(layout) for layout in layouts]), _table(model, layouts)

        def fill(encoded: Any, tokens: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
            given = table[:, : tokens.shape[1]]
            free = (given == mask) | (given == PAD)
            sureness, filled = model.fill(encoded, tokens.where(free, given), wanted)
            return sureness.where(free, 0), filled.where(free, given)

        view = copy.copy(model)
        view.fill, view.likeliest_lengths = fill, lambda _: send(lengths.view(-1, k), model.device)
        yield from prepare_sampler(view, request)(encoded, noise, k)

    return run


def _between_slots(model: Any, request: Request, templates: Sequence[Template]) -> Run:
    """Editing starts from the pieces, and only the slots between them take tokens."""
    tokens = _table(model, [[*chain(*template.pieces), model.vocabulary.end] for template in templates])
    gaps = [set(accumulate(map(len, template.pieces[:-1]))) for template in templates]
    closed = torch.tensor([[slot not in open_ones for slot in range(tokens.shape[1])] for open_ones in gaps])
    first = Draft(tokens, tokens != PAD, send(closed, model.device))

    def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
        begun = False

        def edit(encoded: Any, rows: Tensor, draft: Draft, empty_penalty: float) -> tuple[Draft, Tensor]:
            nonlocal begun
            if not begun and draft.fixed.any():
                raise UserError(
                    f"the sampler {request.sampler.name} has words of its own to keep, so it takes no prefix "
                    "or template. Use the sampler edit."
                )
            draft, begun = draft if begun else first, True
            return model.edit(encoded, rows, draft, empty_penalty)

        view = copy.copy(model)
        view.edit = edit
        yield from prepare_sampler(view, request)(encoded, noise, k)

    return run


def _in_noise(model: Any, request: Request, templates: Sequence[Template]) -> Run:
    def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
        words, N = model.vocabulary, model.architecture.target_length
        rows = [template for template in templates for _ in range(k)]
        if all(template.is_prefix for template in templates):
            layouts = [list(template.pieces[0]) for template in rows]
        else:
            layouts = _layouts(model, request, templates, encoded, noise, k)
        for template, layout in zip(rows, layouts, strict=True):
            layout += [words.mask] * (N - 1 - len(layout)) if template.open_ended else [words.end]
        given = _table(model, layouts)
        free = given == words.mask
        free[:, 0] = free[:, 1:].all(1)  # a blank template leaves the text as it would have been
        view = _Pins(given, free, model.token_states()[given]).view_of(model)
        yield from prepare_sampler(view, request)(encoded, noise, k)

    return run


class _Pins(NamedTuple):
    """The network reads and predicts the clean states of the given tokens, wherever they are not free."""

    given: Tensor  # [R, N]
    free: Tensor  # [R, N]
    clean: Tensor  # [R, N, d]

    def states(self, z: Tensor) -> Tensor:
        return z.where(self.free[..., None], self.clean)

    def denoising(self, batch: Denoising) -> Denoising:
        return batch._replace(
            predict=lambda z, i, rounded: self.states(batch.predict(self.states(z), i, rounded)),
            tokens=lambda z: batch.tokens(z).where(self.free, self.given),
        )

    def guessing(self, epsilon: Tensor, guess: Guesser) -> tuple[Tensor, Guesser]:
        def pinned(z: Tensor, t: Tensor) -> Guess:
            z_0, tokens, logits = guess(self.states(z), t)
            return Guess(self.states(z_0), lambda: tokens().where(self.free, self.given), logits)

        return epsilon, pinned

    def view_of(self, model: Any) -> Any:
        view = copy.copy(model)
        view.denoiser = lambda request: lambda *batch: self.denoising(model.denoiser(request)(*batch))
        view.guesser = lambda request: lambda *batch: self.guessing(*model.guesser(request)(*batch))
        return view
