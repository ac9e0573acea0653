"""The models that `seeds` and `grid` stand for, each as an entry of its own.

A further seed is a repeat, such as `ardiff+seed=1`. A grid has a trial for each training and seed, such as
`ardiff+learning_rate=0_001+seed=1`. The grid's own model and its repeats then take the best point's trials.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

from ardiff.core.files import hash_values
from ardiff.pipeline.checks import merged, refuse
from ardiff.pipeline.params import ModelEntry, Params
from ardiff.pipeline.workspace import MARK, PARAMS

_FIXED = ("dataset", "teacher", "repeats", "seed", "seeds", "grid")
_MOST_TRIALS, _LONGEST_VALUE, _LONGEST_NAME = 1000, 30, 120


class Point(NamedTuple):
    """One combination of a grid's values."""

    name: str
    settings: dict[str, Any]  # by dotted key
    decoding: dict[str, Any]  # the model's section, with those settings
    variant: str | None  # names the settings of decoding. Points that differ only in them share their trials.
    trials: dict[int, str]  # by seed


def origin(name: str) -> str:
    """The entry of params.yaml that a model comes from."""
    return name.partition(MARK)[0]


def _word(value: Any) -> str:
    """DVC cannot track a name that holds a dot. A hash stands for what else a name cannot hold."""
    if isinstance(value, dict):
        name = [value["name"]] if "name" in value else []
        value = name + [[key, value[key]] for key in sorted(value, key=str) if key != "name"]
    if isinstance(value, list):
        word = "-".join(map(_word, value))
    else:
        word = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
    return _shortened(word.replace(".", "_"), _LONGEST_VALUE)


def _shortened(text: str, longest: int) -> str:
    kept = re.sub(r"[^A-Za-z0-9_=+-]", "_", text.rpartition("/")[2])  # a folder's place is private
    return (
        text
        if kept == text and 0 < len(text) <= longest
        else f"{kept[: longest - 7]}-{hash_values(text)[:6]}"
    )


def _name(settings: dict[str, Any]) -> str:
    """Sorted, so that moving a line of params.yaml renames nothing."""
    short = {key: key.removesuffix(".name").rpartition(".")[2] for key in settings}
    uses = Counter(short.values())
    labels = {key: short[key] if uses[short[key]] == 1 else key.replace(".", "-") for key in settings}
    words = (f"{labels[key]}={_word(settings[key])}" for key in sorted(settings))
    return _shortened(MARK.join(words), _LONGEST_NAME) if settings else ""


def _axes(grid: dict[Any, Any], where: str, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """A key may be nested as well as dotted, since `dvc exp run -S` cannot reach a dotted one."""
    for written, values in grid.items():
        key = f"{prefix}{written}"
        if isinstance(values, dict) and values:
            yield from _axes(values, where, f"{key}.")
            continue
        if key.partition(".")[0] in _FIXED:
            remedy = "Write seeds: 3 beside the grid." if key.startswith("seed") else "Add a model for each."
            refuse(f"{where}.{key}", f"a grid cannot vary this. {remedy}")
        if not (isinstance(values, list) and values):
            refuse(f"{where}.{key}", f"should be a list of the values to try, not {values!r}.")
        if twice := [word for word, count in Counter(map(_word, values)).items() if count > 1]:
            refuse(f"{where}.{key}", f"it has the value {twice[0]} twice. Remove one.")
        yield key, values


def _changed(entry: ModelEntry, settings: dict[str, Any], where: str) -> ModelEntry:
    content = entry.model_dump(exclude_unset=True, exclude={"seeds", "grid"})
    for key in sorted(settings):  # a section comes before the keys within it
        *sections, last = key.split(".")
        if sections[:1] == ["family"]:
            content.setdefault("family", entry.family.model_dump())
        section = content
        for name in sections:
            inner = section.get(name) or {}
            if not isinstance(inner, dict | str):
                refuse(f"{where}.{key}", f"{name} is a single value, with no keys. Correct this key.")
            section[name] = {"name": inner} if isinstance(inner, str) else dict(inner)
            section = section[name]
        value, old = settings[key], section.get(last)
        # Another part would not know this one's settings.
        adds = isinstance(value, dict) and isinstance(old, dict) and "name" not in value
        section[last] = merged(old or {}, value) if adds else value
    return type(entry).parse(content, PARAMS, where)


class Variants:
    def __init__(self, params: Params) -> None:
        self._students = params.students
        self.points: dict[str, list[Point]] = {}  # by a grid's model, and by each of its repeats
        self.trials: set[str] = set()
        sections = {"models": self._expand(params.models), "students": self._expand(params.students)}
        self.params = params.model_copy(update=sections)  # a grid's model has its first point's settings

    def key(self, name: str) -> str:
        """Where a model stands in params.yaml."""
        section = "students" if origin(name) in self._students else "models"
        return f"{section}.{origin(name)}" + ".grid" * (name in self.trials)

    def _expand(self, given: dict[str, Any]) -> dict[str, ModelEntry]:
        entries: dict[str, ModelEntry] = dict(given)
        for name, entry in given.items():
            entries |= self._repeats(name, entry)
        for name, entry in given.items():
            if entry.grid:
                seeds = {other: each.seed for other, each in entries.items() if name in (other, each.repeats)}
                entries |= self._grid(name, entry, seeds)
            elif entry.model_fields_set & {"seeds", "grid"}:
                entries[name] = _changed(entry, {}, self.key(name))
        return entries

    def _repeats(self, name: str, entry: ModelEntry) -> dict[str, ModelEntry]:
        for way, keys in {"repeats": {"seeds", "grid"}, "imported": {"seeds"}}.items():
            if getattr(entry, way) and (extra := entry.model_fields_set & keys):
                refuse(self.key(name), f"'{min(extra)}' cannot stand beside '{way}'. Remove it.")
        repeat = entry.model_dump(include={"dataset", "teacher"}) | {"repeats": name}
        return {
            f"{name}{MARK}seed={seed}": type(entry).parse(repeat | {"seed": seed}, PARAMS, self.key(name))
            for seed in range(entry.seed + 1, entry.seed + entry.seeds)
        }

    def _grid(self, name: str, entry: ModelEntry, seeds: dict[str, int]) -> dict[str, ModelEntry]:
        where = f"{self.key(name)}.grid"
        axes = dict(_axes(entry.grid, where))
        if (size := prod(map(len, axes.values())) * len(seeds)) > _MOST_TRIALS:
            refuse(where, f"it makes {size:,} trials, over the limit of {_MOST_TRIALS:,}. Try fewer values.")
        points, entries = [], {}
        for values in product(*axes.values()):
            settings = dict(zip(axes, values, strict=True))
            decoding = {key: value for key, value in settings.items() if key.partition(".")[0] == "decoding"}
            training = {key: value for key, value in settings.items() if key not in decoding}
            stem, whole = f"{name}{MARK}{_name(training) or 'trial'}", _changed(entry, settings, where)
            trials = {seed: f"{stem}{MARK}seed={seed}" for seed in seeds.values()}
            for seed, trial in trials.items():
                entries[trial] = _changed(
                    entry, training | ({} if seed == entry.seed else {"seed": seed}), where
                )
            entries.setdefault(name, whole)
            points.append(Point(_name(settings), settings, whole.decoding, _name(decoding) or None, trials))
            self.trials.update(trials.values())
        self.points |= dict.fromkeys(seeds, points)
        return entries
