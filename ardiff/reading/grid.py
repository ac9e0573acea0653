"""Rows of cells, as CSV files and workbooks hold them: finding the header, then reading under it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from ardiff.core.errors import UserError
from ardiff.reading.cells import printed_list
from ardiff.reading.column_names import CONCEPTS, SOURCES, normalise
from ardiff.reading.columns import OPTIONS, Choice, ColumnError, Columns
from ardiff.reading.entries import Entries, Entry, Heading
from ardiff.reading.notices import warn_once

HEADER_WITHIN = 30  # rows that are not blank
_MAX_CELLS = 20_000
_WORD = re.compile(r"[\w./-]{0,40}\w")
_PHRASE = re.compile(r"([\w/-]{1,20} ){1,3}[\w/()-]{1,20}")  # too short to be surely a source


class Row(NamedTuple):
    where: str
    cells: list[str]
    values: Sequence[Any] = ()  # the cells as the file holds them, such as a workbook's numbers and dates
    blanks_before: int = 0  # rows with no cell at all


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def find_header(rows: Sequence[list[str]], choice: Choice) -> tuple[int, Columns] | None:
    """The first row that names the columns. Less usual names count only if no row has usual ones."""
    last = choice.last_position()
    by_position = last is not None and last <= max(map(len, rows), default=0)
    found, widest = [], 0
    for index, cells in enumerate(rows):
        filled = sum(bool(cell.strip()) for cell in cells)
        # Numbers in a row are data, unless they count the columns, as pandas' default names do.
        if not by_position or (index < 5 and _counts_columns(cells)):
            with suppress(ColumnError):
                columns = choice.find(cells)
                if columns.targets or choice.source or filled > widest:  # one usual word may be data
                    found.append((index, columns))
        widest = max(widest, filled)
    return min(found, key=header_rank, default=None)


def header_rank(found: tuple[int, Columns]) -> tuple[bool, bool, int]:
    return not found[1].usual, not found[1].targets, found[0]


def is_header(cells: list[str]) -> bool:
    return find_header([cells], Choice()) is not None


def read_grid(
    rows: Iterable[Row], choice: Choice, hint: str = "", too_wide: str = "", delimiter: str = ","
) -> Entries:
    """`hint` ends a message about the columns, and `too_wide` one about a row with too many cells."""
    rows = iter(rows)
    opening = _opening(rows)
    head = list(filter(_is_filled, opening))
    if not head:
        return
    header: Row | None
    found = find_header([row.cells for row in head], choice)
    # Less usual names under full rows are more likely data, such as the words "no" and "so".
    if found and (found[1].usual or not _full_rows_above(head, *found) or choice.is_given):
        index, columns = found
        header, names = head[index], head[index].cells
        columns = choice.adopt(columns, header.where)
        if full := _full_rows_above(head, *found):
            warn_once(
                f"{head[index].where}: taking this as the header, and skipping {full} full "
                f"row{'s' * (full > 1)} above it. If there is no header, give the columns' positions "
                f"with {OPTIONS}."
            )
        if choice.last_position() is not None:
            warn_once(f"{head[index].where}: taking these numbers as the names of the columns.")
        head = head[index + 1 :]
    elif choice.sources_only and not choice.source and (found_alone := _only_column(head, choice)):
        header, names, columns = found_alone
        head = head[bool(header) :]
    else:
        names, columns = _by_position(head, choice, hint)
        header, head = _without_header(head, names, columns, choice)
    width = max(position for position, name in enumerate(names, 1) if name.strip())
    lists = _list_columns(head, names, columns)
    start = opening.index(header) + 1 if header else 0
    labels = (header.cells if header else names)[:width]
    yield Heading(labels, bool(header), [row.values or row.cells for row in opening[:start][:-1]], delimiter)
    for row in chain(opening[start:], rows):
        where, cells = row.where, row.cells
        yield from [Entry([])] * row.blanks_before
        fields = list(zip(labels, row.values or cells, strict=False))
        if not _is_filled(row) or (header and width > 1 and cells == header.cells):  # where files were joined
            yield Entry(fields)
            continue
        if any(map(str.strip, cells[width:])):
            raise UserError(f"{where}: {len(cells)} cells, but the table has {width} columns. {too_wide}")
        if len(cells) == 1 < width:
            raise UserError(
                f"{where}: the one cell {cells[0][:40]!r}, but the table has {width} columns. "
                "Remove the line, or complete it. If it continues the text above, quote that whole text."
            )
        values: list[Any] = list(cells)
        for position in lists:
            if position < len(cells) and (items := printed_list(cells[position])) is not None:
                values[position] = items
        yield Entry(fields, [columns.example(list(zip(names, values, strict=False)), where)])


def _opening(rows: Iterator[Row]) -> list[Row]:
    """The rows among which the header must be."""
    opening, filled = [], 0
    for row in rows:
        opening.append(row)
        if (filled := filled + _is_filled(row)) == HEADER_WITHIN:
            break
    return opening


def _is_filled(row: Row) -> bool:
    if len(row.cells) > _MAX_CELLS:
        raise UserError(f"{row.where}: over {_MAX_CELLS:,} cells. Put each example on its own line.")
    return any(map(str.strip, row.cells))


def _counts_columns(cells: list[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    return len(names) > 1 and names in (positions(len(names)), ["0", *positions(len(names) - 1)])


def _chosen(cells: list[str], names: list[str], is_wanted: Callable[[str], bool]) -> list[str]:
    return [cell.strip() for name, cell in zip(names, cells, strict=False) if is_wanted(name)]


def _full_rows_above(head: list[Row], header: int, columns: Columns) -> int:
    """A title fills one cell. Rows that fill both columns may be data in a file without a header."""
    chosen = (_chosen(row.cells, head[header].cells, columns.is_used) for row in head[:header])
    return sum(sum(map(bool, cells)) > 1 for cells in chosen)


def _only_column(head: list[Row], choice: Choice) -> tuple[Row | None, list[str], Columns] | None:
    """The header, the names and the choice, if just one column can hold the sources, whatever its name."""
    first, *rest = head
    if any(cell.lstrip().startswith(("[{'", '[{"')) for cell in head[-1].cells):  # the turns of a dialogue
        return None
    try:
        columns = choice.find(first.cells, known_to_be_header=True)
    except ColumnError:
        return None
    if len(first.cells) > 1 and sum(bool(cell.strip()) for cell in first.cells) > 1:
        return first, first.cells, columns  # beside a column whose name is known
    position = next(index for index, cell in enumerate(first.cells) if cell.strip())
    texts = ["".join(row.cells[position : position + 1]).strip() for row in head]
    others = [cell for row in rest for index, cell in enumerate(row.cells) if index != position]
    if any(cell.strip() and not cell.strip().isdecimal() for cell in others):
        return None
    # A usual name a little further down may be the header under a title.
    under_title = [text for text in texts[1:5] if normalise(text) in SOURCES]
    if not under_title and not (_WORD.fullmatch(texts[0]) or _PHRASE.fullmatch(texts[0])):
        names = positions(len(first.cells))
        return None, names, Choice(str(position + 1), sources_only=True).find(names)
    words = [text for text in texts if _WORD.fullmatch(text)]
    if under_title or texts[0] not in words or 2 * len(words) > len(texts):  # or else a word above sentences
        name = (under_title or texts)[0]
        raise ColumnError(
            f"{head[texts.index(name)].where}: {name!r} may be a header or a source. If it "
            f"is a header, give --source-column {name!r}, and otherwise --source-column {position + 1}."
        )
    return first, first.cells, columns


def _by_position(head: list[Row], choice: Choice, hint: str) -> tuple[list[str], Columns]:
    """Count the columns, or explain, by the first row of the commonest width."""
    ((width, _),) = Counter(len(row.cells) for row in head).most_common(1)
    first = next(row for row in head if len(row.cells) >= width)
    names = first.cells if choice.last_position() is None else positions(len(first.cells))
    try:
        return names, choice.find(names)
    except ColumnError as error:
        if any(cell.lstrip().startswith(("{'", '{"', "[{")) for cell in head[-1].cells):
            hint += " Objects inside cells are not read; save such a table as JSON Lines or Parquet."
        elif len(first.cells) > 1 and choice.last_position() is None:
            how = "give its position" if choice.sources_only else "name them by position: 1 and 2"
            hint = f" If there is no header, {how}.{hint}"
        raise ColumnError(f"{first.where}: {error}{hint}") from None


def _without_header(
    head: list[Row], names: list[str], columns: Columns, choice: Choice
) -> tuple[Row | None, list[Row]]:
    """Positions may be given for a table that has a header all the same."""
    start = next((index for index, row in enumerate(head) if sum(map(bool, row.cells)) > 1), 0)
    first, rest = head[start], head[start + 1 :]
    chosen = _chosen(first.cells, names, columns.is_used)
    if choice.sources_only and find_header([first.cells], Choice(sources_only=True)):
        return first, rest
    if is_header(first.cells):
        source, target = (
            _show(_chosen(first.cells, names, test)) for test in (columns.is_source, columns.is_target)
        )
        warn_once(
            f"{first.where}: skipping the header, and taking {source} as the source "
            f"and {target} as the target."
        )
        return first, rest
    later = [text for row in rest for text in _chosen(row.cells, names, columns.is_used)]
    doubt_first_row(first.where, chosen, later)
    if odd := next((row for row in rest if len(row.cells) < len(names)), None):
        warn_once(
            f"{odd.where}: {len(odd.cells)} cells, where an earlier row has {len(names)}. "
            "Check that no text holds the delimiter without quotes around it."
        )
    return None, head


def doubt_first_row(where: str, first: list[str], later: list[str]) -> None:
    """Single words above sentences are probably a header whose names are not known."""
    if not any(" " in text for text in first) and sum(" " in text for text in later) > 0.8 * len(later):
        warn_once(
            f"{where}: taking {_show(first)} as an example. If it is a header, give its names with {OPTIONS}."
        )


def _show(cells: list[str]) -> str:
    return " and ".join(repr(cell[:40]) for cell in cells[:4])


def _list_columns(head: list[Row], names: list[str], columns: Columns) -> list[int]:
    """The positions of the columns whose cells are printed lists, to be taken apart again."""
    found = []
    for position, name in enumerate(names):
        if not (columns.is_used if columns.reads_targets else columns.is_source)(name):
            continue
        rows = [row for row in head if position < len(row.cells) and row.cells[position].strip()]
        lists = [row for row in rows if printed_list(row.cells[position])]
        if not lists:
            continue
        if normalise(name) in CONCEPTS:
            found.append(position)
        elif 2 * len(lists) >= len(rows):
            found.append(position)
            warn_once(
                f"{lists[0].where}: taking each cell of '{name}' as a list of texts. "
                "If the brackets are part of the text, save the table as JSON Lines."
            )
        else:
            warn_once(
                f"{lists[0].where}: '{name}' holds a printed list, which stays text, brackets and all. "
                "Give a source as one text, and several references in the columns ref1, ref2 and so on."
            )
    return found
