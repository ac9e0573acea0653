"""CSV, TSV and `source ||| target` lines, as spreadsheets and scripts write them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.columns import Choice
from ardiff.reading.entries import Entries
from ardiff.reading.grid import HEADER_WITHIN, Row, find_header, header_rank, read_grid
from ardiff.reading.notices import warn_once
from ardiff.reading.quoting import AmbiguousQuotes, quoted_rows, table_lines, unescape

_BARS = "|||"  # as fast_align and Moses part a pair
_LONGEST_HEADER = 100_000
_OPEN_CELL = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+(?:\t|$)')  # a quote that its cell does not close
_QUOTED_ROW = re.compile(r'"(?:[^"]|""|"\t")*+"')
_DISARMED = re.compile(r"'\s*[=+@-](?![^\s']*'(?!\w))")  # but not a quoted word, as in '-ing'
_LONE_QUOTE = re.compile(r'[^"\t]"[^"\t]')  # a program that quotes cells would have doubled it


def read_delimited(path: Path, suffix: str, choice: Choice) -> Entries:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    head = dict(
        islice(((n, line) for n, line in enumerate(table_lines(path), 1) if line.strip()), HEADER_WITHIN)
    )
    if not head:
        return iter(())
    delimiters = [",", ";", "\t", _BARS, "|"] if suffix == ".csv" else ["\t", _BARS, ",", ";", "|"]
    tries = {
        delimiter: find_header([_split(line[:_LONGEST_HEADER], delimiter) for line in head.values()], choice)
        for delimiter in delimiters
    }
    may_be_one_column = choice.sources_only and (choice.last_position() or 1) == 1
    if found := {delimiter: header for delimiter, header in tries.items() if header}:
        delimiter = min(found, key=lambda delimiter: header_rank(found[delimiter]))
        header = list(head)[found[delimiter][0]]
        width = len(_split(head[header], delimiter))
    elif may_be_one_column and all(len(_split(head[min(head)], each)) == 1 for each in delimiters):
        header, delimiter, width = 0, delimiters[0], 1
    else:
        header = 0
        delimiter, width = _likeliest_delimiter(path, list(head.values()), delimiters, choice)
        if delimiter == _BARS and width == 2 and not choice.is_given:
            choice = Choice("1", "2", choice.sources_only)

    if delimiter == "\t" and suffix != ".csv":
        all_quoted = all(_QUOTED_ROW.fullmatch(line) for line in head.values())
        quoted = all_quoted or head.get(header, "").startswith('"') or _quotes_span_cells(path, header, width)
    else:
        quoted = delimiter != _BARS
    if quoted:
        trusted = head.get(header, "").startswith('"')
        rows = _quoted_rows(path, delimiter, header, width, trusted, choice.sources_only)
    else:
        rows = _plain_rows(path, delimiter)
    hint = " If this is parallel text, give two files: the sources, then the targets."
    hint = "" if suffix in (".csv", ".tsv") or choice.sources_only else hint
    extra = "tab" if delimiter == "\t" else delimiter
    too_wide = f"Quote cells that hold {delimiter!r}." if quoted else f"Remove the extra {extra}."
    return read_grid(_counting_blanks(rows), choice, hint, too_wide, delimiter)


def opens_like_a_table(lines: list[str]) -> bool:
    """Whether a file with these first lines is a table beyond doubt, whatever its name."""
    if lines and all(line.count(_BARS) == 1 for line in lines):
        return True
    headers = {
        each: find_header([_split(line[:_LONGEST_HEADER], each) for line in lines[:1]], Choice())
        for each in "\t,;|"
    }
    # Two words of a sentence may happen to be less usual names.
    return any(
        found and (found[1].usual or each == "\t" or " " not in lines[0]) for each, found in headers.items()
    )


def _split(line: str, delimiter: str) -> list[str]:
    """One line's cells, whatever is wrong with its quotes."""
    if delimiter == _BARS:
        return line.split(_BARS)
    return next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True))


def _likeliest_delimiter(
    path: Path, lines: list[str], delimiters: list[str], choice: Choice
) -> tuple[str, int]:
    """Without a header: the one that splits most lines alike, and is least like punctuation."""
    alike: dict[str, int] = {}
    widths: dict[str, int] = {}
    for delimiter in delimiters:
        if delimiter == "|" and alike.get(_BARS):
            continue
        plain = delimiter in ("\t", _BARS)
        counts = [line.count(delimiter) + 1 if plain else len(_split(line, delimiter)) for line in lines]
        if common := Counter(count for count in counts if count > 1).most_common(1):
            widths[delimiter], alike[delimiter] = common[0]
            if plain:  # these are hardly ever part of a text, so any line that has one counts
                alike[delimiter] = sum(count > 1 for count in counts)

    def rank(delimiter: str) -> tuple[bool, int, bool]:
        punctuation = delimiter in ",;" and all(f"{delimiter} " in line for line in lines)
        return widths[delimiter] >= (choice.last_position() or 0), alike[delimiter], not punctuation

    usual = [delimiter for delimiter in alike if 2 * alike[delimiter] >= len(lines)]
    if not usual:
        return delimiters[0], 1
    best = max(usual, key=rank)
    rivals = [d for d in alike if d != best and all(len(_split(line, d)) > 1 for line in lines)]
    if rivals and best not in ("\t", _BARS) and choice.last_position() is not None:
        warn_once(
            f"{path}: both {best!r} and {rivals[0]!r} split every line; taking {best!r} as the delimiter. "
            f"To settle it, add a header such as source{best}target, and leave out the positions."
        )
    return best, widths[best]


def _quotes_span_cells(path: Path, header: int, width: int) -> bool:
    """Whether a TSV file's quotes enclose tabs or line breaks. Most often they are just part of the text."""
    opened, regular, lone = 0, True, False
    for number, line in enumerate(islice(table_lines(path), header, None), header + 1):
        regular &= not line.strip() or line.count("\t") + 1 == width
        if '"' in line:
            opened = opened or (number if _OPEN_CELL.search(line) else 0)
            lone |= bool(_LONE_QUOTE.search(line))
        if opened and not regular:
            break
    if not opened or (regular and lone):
        return False
    widths, spans = set(), False
    try:
        for _, cells, *_ in quoted_rows(path, "\t", header, width):
            widths |= {len(cells)} if any(map(str.strip, cells)) else set()
            spans = spans or any("\t" in cell or "\n" in cell for cell in cells)
    except AmbiguousQuotes:
        raise
    except UserError:
        return False
    return spans and (widths == {width} if header else len(widths) == 1)


def _plain_rows(path: Path, delimiter: str) -> Iterator[Row]:
    for number, line in enumerate(table_lines(path), 1):
        cells = line.split(delimiter) if line else []
        yield Row(f"{path}, line {number}", cells if delimiter == _BARS else list(map(unescape, cells)))


def _quoted_rows(
    path: Path, delimiter: str, header: int, width: int, trusted: bool, sources_only: bool
) -> Iterator[Row]:
    for number, line in enumerate(
        islice(table_lines(path), header), 1
    ):  # a title's quotes need not be in order
        yield Row(f"{path}, line {number}", _split(line, delimiter))
    yield from quoted_rows(path, delimiter, header, width, trusted, sources_only)


def _counting_blanks(rows: Iterator[Row]) -> Iterator[Row]:
    """Empty lines are rows only if another follows. The apostrophe that disarms a formula is taken off."""
    blanks = 0
    for row in rows:
        if row.cells:
            cells = [cell[1:] if _DISARMED.match(cell) else cell for cell in row.cells]
            yield Row(row.where, cells, row.values or row.cells, blanks)
        blanks = 0 if row.cells else blanks + 1
