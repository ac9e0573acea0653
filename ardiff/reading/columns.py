"""Which columns of a table hold the source and its references."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ardiff.core.errors import UserError, suggest
from ardiff.reading.cells import cell_text, make_example, sorted_concepts
from ardiff.reading.column_names import (
    CONCEPTS,
    CONTEXTS,
    IDENTIFIER,
    LESS_USUAL,
    SOURCES,
    TRANSLATION,
    USUAL,
    is_language,
    normalise,
    stem,
)
from ardiff.reading.entries import Fields
from ardiff.reading.examples import Example
from ardiff.reading.joining import RENDERED, is_preamble, keeps_end, source_parts, without_renderings
from ardiff.reading.lists import are_references, joined_text
from ardiff.reading.notices import warn_once

OPTIONS = "--source-column and --target-column (source_column and target_column in params.yaml)"


class ColumnError(UserError):
    """The columns cannot be told from these names."""


@dataclass(frozen=True)
class Columns:
    sources: tuple[str, ...]  # those that a record has are joined
    targets: tuple[str, ...]  # none in a table that has only sources
    numbered: bool = False  # the one target is a stem: "ref" takes refs, ref1, ref_2...
    guessed: bool = False  # the direction of a translation was taken from the order of its columns
    usual: bool = True  # names that mark a header beyond much doubt
    beside: tuple[str, ...] | None = None  # the header, if the one source takes in its context and the like
    reads_targets: bool = True
    # Whether a target's lists are references. Its first list settles that for the whole file.
    _references: dict[str, bool] = field(default_factory=dict, compare=False)

    def is_source(self, name: str) -> bool:
        return normalise(name) in self._parts(self.beside or ())

    def is_target(self, name: str) -> bool:
        return (stem(normalise(name)) if self.numbered else normalise(name)) in self.targets

    def is_used(self, name: str) -> bool:
        return self.is_source(name) or self.is_target(name)

    def example(self, fields: Fields, where: str) -> Example:
        """The example in one record, which is at `where`."""
        named: dict[str, Any] = {}
        for name, value in fields:
            named.setdefault(normalise(name), value)
        sources = [name for name in self._parts(named) if name in named]
        targets = [(normalise(n), value) for n, value in fields if self.reads_targets and self.is_target(n)]
        _require(
            any(name in self.sources or not is_preamble(name) for name in sources), self.sources, named, where
        )
        _require(bool(targets) or not self.reads_targets, self.targets, named, where)
        parts = {name: text for name in sources if (text := _source_text(named[name], name, where))}
        if self.beside and len(parts) > 1:
            parts = without_renderings(parts, self.sources[0])
        source = cell_text("\n".join(parts.values()), self.sources[0], where)
        references = [text for name, value in targets for text in self._texts(value, name, named, where)]
        main = named.get(self.sources[-1])
        is_talk = (self.sources[-1] in CONTEXTS and self.targets == ("response",)) or (
            isinstance(main, list) and any(isinstance(turn, dict) for turn in main[:1])
        )
        return make_example(source, references, is_talk or (len(parts) > 1 and keeps_end(parts)))

    def _parts(self, names: Iterable[str]) -> tuple[str, ...]:
        if self.beside is None:
            return self.sources
        return source_parts(self.sources[0], tuple(name for name in names if not self.is_target(name)))

    def _texts(self, value: Any, column: str, record: dict[str, Any], where: str) -> list[str]:
        if isinstance(value, list) and len(value) > 1 and column not in self._references:
            main = self.sources[-1]
            self._references[column] = are_references(value, column, record.get(main), main, where)
        apart = isinstance(value, tuple) or (isinstance(value, list) and self._references.get(column))
        return [joined_text(item, column, where) for item in (value if apart else [value])]


@dataclass
class Choice:
    """The columns that the user named, if any. One choice serves all the files of a split."""

    source: str | None = None
    target: str | None = None
    sources_only: bool = False  # a row is one source to answer, and needs no target
    _first_guess: Columns | None = None

    @property
    def is_given(self) -> bool:
        return bool(self.source or self.target)

    def last_position(self) -> int | None:
        """The highest position, if the columns that are needed are all given as numbers."""
        needed = (self.source,) if self.sources_only else (self.source, self.target)
        parts = [part.strip() for given in needed for part in (given or "").split(",")]
        return max(map(int, parts)) if all(part.isdecimal() and len(part) < 9 for part in parts) else None

    def find(self, header: Iterable[str], known_to_be_header: bool = False) -> Columns:
        """Choose among the names in `header`: those that the user gave, or else the usual ones."""
        names = [normalise(name) for name in header if name.strip()]
        sources, targets = _named(self.source, names), self._targets(names)
        try:
            columns = _find(names, sources, targets)
        except ColumnError:
            if not self.sources_only:
                raise
            free = [name for name in names if name not in targets]
            columns = Columns(
                sources or (_lone_source(free, known_to_be_header),), targets, usual=bool(sources)
            )
        columns = replace(
            columns, beside=None if sources else tuple(names), reads_targets=not self.sources_only
        )
        if twice := [name for name in names if names.count(name) > 1 and columns.is_source(name)]:
            raise ColumnError(f"two columns are named '{twice[0]}'. Rename one.")
        return columns

    def _targets(self, names: list[str]) -> tuple[str, ...]:
        with suppress(*[ColumnError] if self.sources_only else []):
            return _named(self.target, names)
        return ()

    def adopt(self, columns: Columns, where: str) -> Columns:
        """Settle on `columns` for a file, and say what in them is a guess."""
        first = self._first_guess
        if first and {first.sources, first.targets} == {columns.sources, columns.targets}:
            return replace(columns, sources=first.sources, targets=first.targets)
        if columns.guessed:
            self._first_guess = columns
            direction = f"{columns.sources[0]} as the source and {columns.targets[0]} as the target"
            warn_once(f"{where}: taking {direction}. Choose with {OPTIONS}.")
        return columns


def _find(names: list[str], sources: tuple[str, ...], targets: tuple[str, ...]) -> Columns:
    if sources and targets:
        return Columns(sources, targets)
    free = [name for name in names if name not in (*sources, *targets)]
    nested = [name for name in names if name.startswith(TRANSLATION)]
    if columns := _translation(nested, sources, targets):
        return columns
    found = _candidates(USUAL, free, sources, targets)
    any_sources = {name for row, _ in found for name in row}
    any_targets = {name for _, row in found for name in row}
    pairs = {(one, other) for left, right in found for one in left for other in right}
    pairs = pairs or {(one, other) for one in any_sources for other in any_targets}
    if len(pairs) == 1:
        source, target = pairs.pop()
        return Columns(sources or (source,), targets or (target,), not targets)
    if not pairs:
        for left, right in _candidates(LESS_USUAL, free, sources, targets):
            if left and len(right) == 1:
                return Columns(sources or (left[0],), targets or (right[0],), not targets, usual=False)
        if columns := _translation(list(filter(is_language, names)), sources, targets):
            return replace(columns, usual=False)
    if pairs or len(nested) > 2:
        problem = "more than one column could be the source or the target"
    else:
        problem = f"no {'target' if any_sources else 'source'} column"
    raise ColumnError(f"{problem} among {_listing(names)}. Name the columns with {OPTIONS}.")


def _lone_source(names: list[str], known_to_be_header: bool) -> str:
    """The main column of a table without targets: one that takes in every other of the usual names."""
    known = [name for name in SOURCES if name in names and not is_preamble(name)]
    known.sort(key=lambda name: name in RENDERED)
    for main in known:
        if {*known} <= {*source_parts(main, tuple(names))}:
            return main
    nested = [name for name in names if name.startswith(TRANSLATION)]
    others = nested or [name for name in names if not IDENTIFIER.fullmatch(name)]
    others = [name for name in others if not is_preamble(name)] or others
    if len(others) == 1 and (known_to_be_header or others[0] in CONTEXTS or is_language(others[0])):
        return others[0]
    problem = "more than one column could be the source" if known else "no source column"
    raise ColumnError(f"{problem} among {_listing(names)}. Name it with --source-column.")


def _translation(languages: list[str], sources: tuple[str, ...], targets: tuple[str, ...]) -> Columns | None:
    others = [name for name in languages if name not in (*sources, *targets)]
    if len(set(languages)) != 2 or len(languages) != 2 or not others or {*sources, *targets} - {*languages}:
        return None
    return Columns(sources or (others[0],), targets or (others[-1],), guessed=len(others) == 2)


def _candidates(
    known: Sequence[tuple[Sequence[str], Sequence[str]]],
    free: list[str],
    sources: tuple[str, ...],
    targets: tuple[str, ...],
) -> list[tuple[Sequence[str], Sequence[str]]]:
    """For each row of known names, those that could be the source and the target here."""
    stems = {stem(name) for name in free}
    return [
        (
            sources[:1] or [name for name in left if name in free],
            targets[:1] or [name for name in right if name in stems],
        )
        for left, right in known
    ]


def _named(given: str | None, names: list[str]) -> tuple[str, ...]:
    """The columns that an option names, with commas between."""
    if not given:
        return ()
    found = []
    for wanted in [given] if normalise(given) in names else given.split(","):
        matches = [name for name in (normalise(wanted), TRANSLATION + normalise(wanted)) if name in names]
        if not matches:
            nearest = suggest(normalise(wanted), [name[:40] for name in names[:20]])
            raise ColumnError(f"no column '{wanted}'. {nearest}")
        found.append(matches[0])
    return tuple(found)


def _require(found: bool, wanted: tuple[str, ...], record: dict[str, Any], where: str) -> None:
    if found:
        return
    outer = wanted[0].partition(".")[0]  # a null object has only null fields
    if outer not in record or record[outer]:
        absent = "' or '".join(wanted)
        raise UserError(f"{where}: '{absent}' is missing. Give every row the same columns.")


def _source_text(value: Any, column: str, where: str) -> str:
    text = joined_text(value, column, where)
    return sorted_concepts(text) if column in CONCEPTS else text


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) or "no names"
