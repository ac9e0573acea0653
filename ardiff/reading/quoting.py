"""Rows whose cells may be in quotes, and quotes that only look as if they opened such a cell."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.grid import Row
from ardiff.reading.lines import iter_lines

_LONGEST_ROW = 4 * MAX_LINE_CHARACTERS
# The csv module ends a row at a carriage return, so it is handed this instead, which no decoded line holds.
_CARRIAGE_RETURN = "\ud800"
# Quotes around a whole cell and doubled inside it: a program added those, not the text's author.
_ESCAPED_CELL = re.compile(r'"(?=.*[^"])[^"]*+(?:""[^"]*+)++"')
_ENOUGH_QUOTED_ROWS = 20  # to show that a program wrote the file, and so left no quote astray


class AmbiguousQuotes(UserError):
    """The file can be read both with its quotes as text and with them around a cell."""


def table_lines(path: Path, returns: bool = False) -> Iterator[str]:
    """Old Excel for Mac ends a row with a carriage return alone, and keeps line feeds for inside cells."""
    is_mac = False
    for number, line in enumerate(iter_lines(path, returns=returns)):
        is_mac = is_mac or (not number and "\r" in line.removesuffix("\r"))
        yield from line.removesuffix("\r").split("\r") if is_mac else [line]


def unescape(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _ESCAPED_CELL.fullmatch(cell) else cell


def quoted_rows(
    path: Path, delimiter: str, skip: int, width: int, trusted: bool = False, sources_only: bool = False
) -> Iterator[Row]:
    """The rows after the first `skip` lines.

    Unless the quoting is `trusted`, a quote that would swallow whole rows of `width` cells is text.
    A table of `sources_only` may have one column with commas in its text, and may be written back.
    """
    lines = _Lines(islice(table_lines(path, returns=True), skip, None))
    number, proof = skip + 1, _ENOUGH_QUOTED_ROWS if trusted else 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while lines.start_row():
        where, doubting = f"{path}, line {number}", proof < _ENOUGH_QUOTED_ROWS
        try:
            cells = [cell.replace(_CARRIAGE_RETURN, "\r") for cell in next(reader)]
            stray = doubting and _swallows_rows(lines.taken, delimiter, width, proof, where)
        except csv.Error as error:
            stray = doubting and _has_stray_quote(lines, delimiter, width)
            if not stray:
                raise UserError(
                    f"{where}: broken quoting ({error}). "
                    'Close the quoted cell, and write a quote inside it as "".'
                ) from None
        if stray:
            cells = list(map(unescape, lines.keep_first().split(delimiter)))
        first, *later = lines.taken
        if sources_only and width == 1 < len(cells) and not later and len(_parts(first, delimiter)) == 1:
            cells = [first]
        elif doubting:
            proof += any(delimiter in cell or "\n" in cell for cell in cells)
        yield Row(where, cells, _as_written(cells, lines.with_returns, delimiter) if sources_only else ())
        number += 1 + len(later)


def _as_written(cells: list[str], lines: list[str], delimiter: str) -> list[str]:
    """The cells with their leading spaces, and with the carriage returns of their line breaks."""
    text = "\n".join(lines).removesuffix("\r").replace("\r", _CARRIAGE_RETURN)
    with suppress(csv.Error):
        exact = [
            cell.replace(_CARRIAGE_RETURN, "\r") for cell in next(csv.reader([text], delimiter=delimiter))
        ]
        if list(map(str.split, exact)) == list(map(str.split, cells)):
            return exact
    return cells


class _Lines:
    """Feeds the csv module, and can take back the lines of a row."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._room = lines, _LONGEST_ROW
        self._waiting: deque[str] = deque()
        self.with_returns: list[str] = []

    @property
    def taken(self) -> list[str]:
        return [line.removesuffix("\r") for line in self.with_returns]

    def has_more(self) -> bool:
        if not self._waiting:
            self._waiting.extend(islice(self._lines, 1))
        return bool(self._waiting)

    def start_row(self) -> bool:
        self.with_returns, self._room = [], _LONGEST_ROW
        return self.has_more()

    def keep_first(self) -> str:
        self._waiting.extendleft(reversed(self.with_returns[1:]))
        del self.with_returns[1:]
        return self.taken[0]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self.has_more():
            raise StopIteration
        self.with_returns.append(line := self._waiting.popleft())
        self._room -= len(line) + 1
        if self._room < 0:
            raise csv.Error(f"a row of over {_LONGEST_ROW:,} characters")
        return line.removesuffix("\r").replace("\r", _CARRIAGE_RETURN) + "\n"


def _swallows_rows(lines: list[str], delimiter: str, width: int, proof: int, where: str) -> bool:
    """Whether the lines of one quoted row are really a row each. `proof` counts the quoted rows so far."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < 2 or not all(_is_whole_row(line, delimiter, width) for line in filled):
        return False
    many = len(filled) >= (3 if delimiter == "\t" else 4)  # fewer may be chance
    escaped = any('""' in line for line in filled)
    if many and not escaped:
        return True
    if not many and (escaped or (proof and delimiter != "\t")):
        return False
    raise AmbiguousQuotes(
        f"{where}: a quote opens here and closes on a later line, yet each line is a whole row. "
        'If the quote is text, write it as "" and put its cell in quotes. '
        "If the lines are one cell, give the table a header whose names are in quotes."
    )


def _has_stray_quote(lines: _Lines, delimiter: str, width: int) -> bool:
    """Whether a row with broken quoting is a plain line, rather than a quoted cell that is damaged or cut."""
    first, *later = lines.taken
    cells = [cell.strip() for cell in first.split(delimiter)]
    if len(cells) != width or any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):
        return False
    if following := next(filter(str.strip, later), None):
        return _is_whole_row(first, delimiter, width) and following.count(delimiter) >= width - 1
    return not any(cell.startswith('"') and cell.count('"') % 2 for cell in cells) or lines.has_more()


def _is_whole_row(line: str, delimiter: str, width: int) -> bool:
    cells = _parts(line, delimiter)
    return len(cells) == width and sum(bool(cell.strip()) for cell in cells) > 1 and not line[0].isspace()


def _parts(line: str, delimiter: str) -> list[str]:
    """A comma before a space, at the end or inside a number is punctuation."""
    return re.split(
        r"\t" if delimiter == "\t" else rf"{re.escape(delimiter)}(?!\s|$|(?<=\d,)\d{{3}}\b)", line
    )
