"""Cutting an experiment's settings down to some of its models."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Any

from ardiff.core.errors import UserError, suggest
from ardiff.core.parts import Choice, find, names

_MODEL_SECTIONS = ("models", "students")


def _entries(params: Any) -> dict[str, Any]:
    return {name: entry for section in _MODEL_SECTIONS for name, entry in params.get(section, {}).items()}


def _matching(patterns: Iterable[str], models: Iterable[str]) -> list[str]:
    """In the order of the patterns, which decides the first model of a comparison."""
    models = list(models)
    return list(dict.fromkeys(name for pattern in patterns for name in models if fnmatchcase(name, pattern)))


def _tested(params: Any, experiment: Any) -> list[str]:
    """Repeats follow their original into an experiment, so no pattern matches them."""
    entries = _entries(params)
    return _matching(experiment["models"], (name for name in entries if not entries[name].get("repeats")))


def models_needed(params: Any, patterns: Collection[str]) -> set[str]:
    """Those that match, with their teachers, the models that they repeat, and their rerankers."""
    entries, needed = _entries(params), set[str]()
    for pattern in patterns:
        if not _matching([pattern], entries):
            raise UserError(f"--models: no model matches '{pattern}'. {suggest(pattern, entries)}")
    waiting = _matching(patterns, entries)
    while waiting:
        needed.add(name := waiting.pop())
        others = [entries[name].get("teacher"), entries[name].get("repeats")]
        others += [
            each.get("reranker") for each in params["experiments"].values() if name in _tested(params, each)
        ]
        waiting += [other for other in others if other and other not in needed]
    return needed


def keep_models(params: Any, kept: Collection[str]) -> None:
    """Remove the other models, and whatever only they used."""
    entries = _entries(params)
    for key, experiment in list(params["experiments"].items()):
        tested, patterns = _tested(params, experiment), experiment["models"]
        if not (left := [name for name in tested if name in kept]):
            del params["experiments"][key]
        elif left != tested:
            experiment["models"] = left  # a new list, as YAML's aliases may share the old one
            if experiment.get("kind") == "compare" and not (left[1:] and _matching(patterns[:1], left)):
                experiment["kind"] = "main"  # it has lost its first model, or all the others
            if samplers := experiment.get("samplers"):
                experiment["samplers"] = [s for s in samplers if any(_may_suit(s, entries[n]) for n in left)]
    datasets = {entries[name]["dataset"] for name in kept}
    for section, keys in {"models": kept, "students": kept, "datasets": datasets}.items():
        for key in [key for key in params.get(section, {}) if key not in keys]:
            del params[section][key]
    if not params.get("students"):
        params.pop("students", None)


def _may_suit(sampler: Any, entry: Any) -> bool:
    """True also if only the experiment's folder could tell, as for a user's own parts."""
    from ardiff.models.model import Model  # torch is slow to import, and a whole preset needs none
    from ardiff.models.sampler import Sampler

    sampler, family = (Choice.model_validate(each).name for each in (sampler, entry.get("family", "ardiff")))
    known = sampler in names("samplers", None) and family in names("families", None)
    if not known or any(map(entry.get, ("start", "imported", "grid"))):
        return True
    return issubclass(find(Model, family, None), find(Sampler, sampler, None).needs)
