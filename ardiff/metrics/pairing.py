"""Pairing the rows of several files: by their ids where they have any, and else in order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ardiff.core.errors import UserError
from ardiff.reading.text_traits import spaced_out

Id = tuple[str, str]  # the document, which may be blank, and the place within it
_SHOWN_IDS = 5
# Before a text, as in "7. ", "[7] ", "7: ", "7," or "utt_007 ". A tab or ||| makes a column instead.
_NUMBERING = re.compile(
    r"\s*([\[(#]?(?:(?i:id|line|sentence|example|output) |[A-Za-z](?:[\w.=:/-]{0,30}[^\d\s])??)?)(\d{1,12})"
    r"((?:\s?[.:)\]|-])?(?:\s+|$)|[,;:|](?!\d))"
)
_LONGEST_LIST = 20  # that a text's own numbers make, by chance or as the steps of a recipe


@dataclass(frozen=True)
class TextFile:
    path: Path
    rows: list[list[str]]  # for each example, one output or any number of references
    ids: list[Id] | None = None  # of each row, if the file names them
    removed: tuple[
        str, ...
    ] = ()  # for the signature: "ids", if they stood in the lines, where BLEU counts them
    is_table: bool = False  # so no line break within a text has made it two rows

    @classmethod
    def of_lines(cls, path: Path, lines: Sequence[str]) -> Self:
        return cls(path, [[line] for line in lines])


def filled(rows: Sequence[Sequence[str]]) -> int:
    """The number of rows, without the blank ones at the end."""
    return next((size for size in range(len(rows), 0, -1) if "".join(rows[size - 1]).strip()), 0)


def without_numbering(file: TextFile, other: TextFile) -> TextFile:
    """Numbers that count the lines are ids, unless `other` shows them to be part of the texts."""
    size = filled(file.rows)
    if file.ids or size < 2 or any(len(row) != 1 for row in file.rows[:size]):
        return file
    found = [match for (text,) in file.rows[:size] if (match := _NUMBERING.match(text))]
    numbers = [int(match[2]) for match in found]
    if len(found) < size or len({(match[1], match[3].strip()) for match in found}) > 1:
        return file
    rows = [[match.string[match.end() :]] for match in found]
    if not (_counts(numbers) and filled(rows)):
        return file
    surely_ids = found[0][1].endswith(("_", "=")) or (size > _LONGEST_LIST and min(numbers) <= 1)
    own = sum(_is_own(match, " ".join(row)) for match, row in zip(found, other.rows, strict=False))
    if not surely_ids and (2 * own >= size or (size == 2 and not found[0][3].strip())):
        return file
    return TextFile(file.path, rows, [("", str(number)) for number in numbers], ("ids",))


def _is_own(number: re.Match[str], counterpart: str) -> bool:
    """The other text has the number too, or has it in words, as "Two eggs" has for "2 eggs"."""
    goes_on = not number[3].strip() and number.string[number.end() :][:1].islower()
    return number[2] in re.findall(r"\d+", counterpart) or (goes_on and counterpart[:1].isupper())


def aligned(files: Sequence[TextFile]) -> list[list[list[str]]]:
    """The rows of each file, equal in number. Only blank rows may run past the end of the shortest."""
    if named := [file for file in files if _has_distinct_ids(file)]:
        model = in_order(named[0], next((file for file in files if not _has_distinct_ids(file)), None))
        files = [_in_order_of(model, file) if _has_distinct_ids(file) else file for file in files]
    fewest = min(filled(file.rows) for file in files)
    files = [_without_empty_rows(file, fewest, min(len(each.rows) for each in files)) for file in files]
    size = max(filled(file.rows) for file in files)
    if any(len(file.rows) < size for file in files):
        sizes = ", ".join(f"{file.path} has {len(file.rows)}" for file in files)
        raise UserError(
            f"unequal line counts: {sizes}. Give each file one line per example, in the same order. "
            "For several references per example, put each in a file of its own and repeat --ref."
        )
    return [file.rows[:size] for file in files]


def _without_empty_rows(file: TextFile, texts: int, rows: int) -> TextFile:
    """A table's empty row is a blank text, unless the table is too long by just those rows."""
    kept = [row for row in file.rows if "".join(row).strip()]
    return (
        replace(file, rows=kept)
        if file.is_table and len(kept) == texts and filled(file.rows) > rows
        else file
    )


def grouped(file: TextFile) -> TextFile:
    """With the rows that share an id as one."""
    rows: dict[Id, list[str]] = {}
    for key, row in zip(file.ids or [], file.rows, strict=False):
        rows.setdefault(key, []).extend(row)
    return replace(file, rows=list(rows.values()), ids=list(rows)) if file.ids else file


def in_order(file: TextFile, unnamed: TextFile | None) -> TextFile:
    """In the order of a file that has no ids. That is the order of the ids, or else both were shuffled alike.

    The right pairs have far more words in common than any others, which settles it.
    """
    by_id = _rearranged(file, _places(file))
    if unnamed is None or by_id == file:
        return by_id

    def shared_words(candidate: TextFile) -> int:
        pairs = zip(candidate.rows, unnamed.rows, strict=False)
        return sum(len(_words(ours) & _words(theirs)) for ours, theirs in pairs)

    return max(by_id, file, key=shared_words)


def _words(row: Sequence[str]) -> set[str]:
    return set(re.findall(r"\w+", spaced_out(" ".join(row)).lower()))


def _places(file: TextFile) -> list[int]:
    """The rows, with those of each document in the order of their numbers."""
    if not (file.ids and _has_distinct_ids(file)):
        return list(range(len(file.rows)))
    documents: dict[str, list[int]] = {}
    for row, (document, _) in enumerate(file.ids):
        documents.setdefault(document, []).append(row)
    places = []
    for rows in documents.values():
        numbers = _numbers([file.ids[row] for row in rows]) or rows
        places += [row for _, row in sorted(zip(numbers, rows, strict=True))]
    return places


def _rearranged(file: TextFile, places: Sequence[int]) -> TextFile:
    ids = file.ids and [file.ids[row] for row in places]
    return replace(file, rows=[file.rows[row] for row in places], ids=ids)


def _in_order_of(model: TextFile, file: TextFile) -> TextFile:
    ours, theirs = file.ids or [], model.ids or []
    if set(ours) == set(theirs):
        rows = {key: row for row, key in enumerate(ours)}
        return _rearranged(file, [rows[key] for key in theirs])
    # Rows that are merely counted, from 0 or from 1, name nothing that ids of another kind could contradict.
    counted = [_are_row_numbers(ids) for ids in (ours, theirs)]
    if len(ours) == len(theirs) and (
        all(counted) or (any(counted) and not _numbers([*ours, *theirs], bare=True))
    ):
        rows_at = dict(zip(_places(model), _places(file), strict=True))
        return _rearranged(file, [rows_at[row] for row in range(len(ours))])
    lone = [
        f"only {path} has {_listing([key for key in keys if key not in others])}"
        for path, keys, others in ((model.path, theirs, set(ours)), (file.path, ours, set(theirs)))
        if not others.issuperset(keys)
    ]
    raise UserError(
        f"the ids do not match: {'; '.join(lone)}. Give both files the same segments. "
        "To pair their rows in order, remove the ids from one."
    )


def _has_distinct_ids(file: TextFile) -> bool:
    return bool(file.ids) and len(set(file.ids or [])) == len(file.rows)


def _numbers(ids: Sequence[Id], *, bare: bool = False) -> list[int]:
    """Empty unless all are numbers and, if they must be `bare`, in no document."""
    fit = all(re.fullmatch(r"\d{1,18}", place) and not (bare and document) for document, place in ids)
    return [int(place) for _, place in ids] if fit else []


def _counts(numbers: Sequence[int]) -> bool:
    return bool(numbers) and sorted(numbers) == list(range(min(numbers), min(numbers) + len(numbers)))


def _are_row_numbers(ids: Sequence[Id]) -> bool:
    numbers = _numbers(ids, bare=True)
    return _counts(numbers) and min(numbers) <= 1


def _listing(ids: Sequence[Id]) -> str:
    shown = [
        f"{place[:40]} of document {name[:40]}" if name else place[:40] for name, place in ids[:_SHOWN_IDS]
    ]
    more = f" and {len(ids) - _SHOWN_IDS:,} more" * (len(ids) > _SHOWN_IDS)
    return f"id{'s' * (len(ids) > 1)} {', '.join(shown)}{more}"
