"""From an architecture to a blueprint: finding its parts, checking their settings and making its tables."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ardiff.core.errors import UserError
from ardiff.core.parts import HERE, Choice, find_at, users_errors
from ardiff.diffusion.schedule import Schedule
from ardiff.diffusion.timestep import TimestepFunction
from ardiff.models.architecture import Architecture, Vocabulary
from ardiff.models.model import Blueprint, Model
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint


class _Tables(Mapping[str, Tensor]):
    """Each is made when it is first read. A plan reads no large one, as it holds all its models at once."""

    def __init__(self, makers: Mapping[str, Callable[[], Tensor]]) -> None:
        self._makers = {name: cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> Tensor:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # so that a model can still be pickled


def _check_stored(tables: Mapping[str, Tensor], family: type[Model], N: int, T: int, origin: object) -> None:
    alpha_bar, f = tables.get("alpha_bar", torch.empty(0)), tables.get("timesteps", torch.empty(0))
    if (family.noise_schedule and alpha_bar.shape != (T,)) or (
        family.timestep_function and (f.shape[1:] != (N,) or len(f) < 2 or f.min() < 0 or f.max() >= T)
    ):
        raise UserError(f"{origin} does not fit the tables beside it. Copy the whole model folder again.")


def _family(architecture: Architecture, origin: object, *keys: str, home: Path | None) -> type[Model]:
    name, where = architecture.family.name, f"{origin}: {'.'.join([*keys, 'checkpoint'])}"
    family = find_at(Model, name, origin, *keys, "family", home=home)
    if architecture.checkpoint is None:
        if family.on_checkpoint() is family:
            raise UserError(f"{where}: the {name} family needs one. Add checkpoint: google-t5/t5-small, say.")
        return family
    if not (built_on := family.on_checkpoint()):
        raise UserError(
            f"{where}: the {name} family cannot start from one. Use pretrained or block-diffusion, "
            "or make this model the student of a pretrained one."
        )
    return built_on


def make_blueprint(
    architecture: Architecture,
    origin: object = "architecture",
    *keys: str,
    home: Path | None = HERE,
    anchor: float | None = None,
    tables: Mapping[str, Tensor] | None = None,
    saved: Path | None = None,
) -> Blueprint:
    """Stored `tables` stand in for the schedule and the timestep function, whose code is then not needed.

    Likewise, the folder `saved` stands in for the architecture's checkpoint.
    """
    name, family = architecture.family.name, _family(architecture, origin, *keys, home=home)
    checkpoint = PretrainedCheckpoint(architecture.checkpoint, saved) if architecture.checkpoint else None
    width, heads = architecture.network.width, architecture.network.heads
    if width % heads and "heads" not in family.unused_network_keys:
        nearest = max(1, round(width / heads)) * heads
        problem = f"width {width} is not a multiple of heads {heads}. Try {nearest}."
        raise UserError(f"{origin}: {'.'.join([*keys, 'network'])}: {problem}")
    options = family.Options.parse(architecture.family.settings, origin, *keys, "family")
    filled: dict[str, Any] = {"family": Choice(name=name, **options.model_dump())}
    N, T, levels = architecture.target_length, architecture.network.timesteps, None
    if tables is not None:
        _check_stored(tables, family, N, T, origin)
        stored = _Tables({key: t.double if key == "alpha_bar" else t.long for key, t in tables.items()})
        levels = len(tables["timesteps"]) if "timesteps" in tables else None
        return Blueprint(
            family, architecture.model_copy(update=filled), options, stored, home, levels, checkpoint
        )

    def refuse(key: str, problem: object) -> UserError:
        return UserError(f"{origin}: {'.'.join([*keys, key])}: {problem}")

    def chosen(key: str, **settings: Any) -> Choice | None:
        given, usual = getattr(architecture, key), getattr(family, key)
        if usual is None and (given or settings):
            raise refuse(key if given else min(settings), f"the {name} family takes none. Remove it.")
        return usual and (given or Choice(name=usual)).changed(**settings)

    makers: dict[str, Callable[[], Tensor]] = {}
    if choice := chosen("noise_schedule"):
        schedule = Schedule.chosen(choice, origin, *keys, "noise_schedule", home=home)
        filled["noise_schedule"] = choice.changed(**schedule.model_dump())
        try:
            with users_errors(home):
                makers["alpha_bar"] = schedule.checked(T).clone
        except ValueError as error:
            raise refuse("noise_schedule", error) from None
    if choice := chosen("timestep_function", **({} if anchor is None else {"anchor": anchor})):
        place = *keys, "timestep_function"
        if (
            anchor is not None
            and "anchor" not in find_at(TimestepFunction, choice.name, origin, *place, home=home).model_fields
        ):
            raise refuse("anchor", f"{choice.name} timesteps have no anchor. Remove it.")
        function = TimestepFunction.chosen(choice, origin, *place, home=home)
        filled["timestep_function"] = choice.changed(**function.model_dump())
        try:
            with users_errors(home):
                levels = function.count_levels(N, T)
        except ValueError as error:
            raise refuse("timestep_function", error) from None
        makers["timesteps"] = lambda: torch.from_numpy(family.paced(options, function.checked(N, T), T))
    complete = architecture.model_copy(update=filled)
    return Blueprint(family, complete, options, _Tables(makers), home, levels, checkpoint)


def build_model(blueprint: Blueprint, vocabulary: Vocabulary, seed: int = 0) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return blueprint.family(blueprint, vocabulary)
