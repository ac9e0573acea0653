"""The interface behind which each sampler lives, and the routing of `decoding` keys to their owners."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from ardiff.core.errors import UserError, suggest
from ardiff.core.parts import HERE, Choice, SettingsPart, find, names
from ardiff.core.settings import Settings
from ardiff.models.model import Blueprint, Model
from ardiff.models.request import GeneralDecoding, Request
from ardiff.nn.randomness import RowNoise


class Step(NamedTuple):
    """A moment of decoding. Reading it may be costly, so only a trajectory reads any but the last."""

    number: int  # of the steps taken so far
    tokens: Callable[[], Tensor]  # [rows, length]; special tokens are deleted from the text
    logits: Callable[[], Tensor] | None = None  # [rows, length], of those tokens
    # [rows]: the decoder passes that each row has needed, whatever the others in its batch took.
    passes: Tensor | None = None  # None stands for the request's steps
    # [rows]: if the last step puts the rows in a new order, where each stood in the steps before.
    order: Tensor | None = None


# From encoded sources, the noise of their rows, and k rows per source, to each step in turn.
Run = Callable[[Any, RowNoise, int], Iterator[Step]]


class Sampler(SettingsPart):
    """A way to decode any family that has the interface that it `needs`. Its fields are its settings."""

    kind = "samplers"
    required = ("needs",)
    needs: ClassVar[type]
    label: ClassVar[str] = ""  # as reports print it, if not by its name
    # A ranked sampler finds a source's k candidates together, best first, so it needs no MBR.
    ranked: ClassVar[bool] = False

    @abstractmethod
    def prepare(self, model: Any, request: Request) -> Run:
        """Work out once whatever all batches of a request share, and return `run(encoded, noise, k)`.

        `run` gets the model's encoding of B sources and the noise of their B·k rows, a source's rows side
        by side. It yields steps, which `--watch` shows, and of which the last is the output.
        """

    def check(self, blueprint: Blueprint) -> None:
        """Raise a `UserError` if these settings do not suit this model. It runs before anything trains."""


def sampler_home(blueprint: Blueprint, name: str) -> Path:
    """A sampler comes with the model's own code, or else from the folder that the user works in."""
    return blueprint.home if blueprint.home and name in names(Sampler.kind, blueprint.home) else HERE


def built_in_samplers(family: type[Model]) -> list[str]:
    """Those that suit a family, and its default first."""
    suited = (
        name for name in names(Sampler.kind, None) if issubclass(family, find(Sampler, name, None).needs)
    )
    return list(dict.fromkeys([family.default_sampler, *suited]))


def declared(owner: type[Settings], settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in owner.model_fields}


def make_request(
    blueprint: Blueprint,
    sampler: Choice | str | None = None,
    steps: int = 1,
    settings: Mapping[str, Any] | None = None,
    origin: str = "decoding",
) -> Request:
    """Check a sampler and a step count against a model. Each part takes the `settings` that it declares."""
    family, settings = blueprint.family, settings or {}
    choice = Choice.parse(sampler or family.default_sampler, origin)
    home = sampler_home(blueprint, choice.name)
    part = find(Sampler, choice.name, home) if choice.name in names(Sampler.kind, home) else None
    if part is None or not issubclass(family, part.needs):
        problem = f"the {blueprint.architecture.family.name} family has no sampler '{choice.name}'"
        if part and choice.name == family.default_sampler:
            raise UserError(f"{problem}, its default. Let its class inherit {part.needs.__name__}.")
        users = [
            name for name in names(Sampler.kind) if name not in (*names(Sampler.kind, None), choice.name)
        ]
        raise UserError(f"{problem}. {suggest(choice.name, [*built_in_samplers(family), *users])}")
    most = family.most_steps(blueprint)
    if most is not None and not 1 <= steps <= most:
        raise UserError(f"steps must be from 1 to {most} for this model, not {steps}.")
    chosen = part.parse(declared(part, settings) | choice.settings, origin)
    chosen.check(blueprint)
    return Request(
        **GeneralDecoding.parse(declared(GeneralDecoding, settings), origin).model_dump(),
        sampler=Choice(name=choice.name, **chosen.model_dump()),
        ranked=part.ranked,
        steps=steps if most else None,
        family=family.Decoding.parse(declared(family.Decoding, settings), origin).model_dump(),
    )


def usual_request(blueprint: Blueprint, steps: int) -> Request:
    """The default sampler at its default settings, in as many of these steps as the model can take."""
    return make_request(blueprint, None, min(steps, blueprint.family.most_steps(blueprint) or 1))


def sampler_class(blueprint: Blueprint, request: Request) -> type[Sampler]:
    return find(Sampler, request.sampler.name, sampler_home(blueprint, request.sampler.name))


def prepare_sampler(model: Model, request: Request) -> Run:
    home = sampler_home(model.blueprint, request.sampler.name)
    return Sampler.chosen(request.sampler, "decoding", home=home).prepare(model, request)
