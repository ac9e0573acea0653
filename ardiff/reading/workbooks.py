"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.columns import Choice
from ardiff.reading.entries import Entries
from ardiff.reading.grid import HEADER_WITHIN, Row, find_header, read_grid
from ardiff.reading.notices import warn_once
from ardiff.reading.unpacking import binary_kind, most_to_unpack, unpacks_too_far

_MAX_ROWS = 2**20  # Excel's own
_SPELT_CONTROL = re.compile("_x(00[01][0-9A-F])_")  # as Excel spells a carriage return and the like


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not path.is_file():
        return False
    with path.open("rb") as file:
        return binary_kind(file) == "zip"


def read_workbook(path: Path, choice: Choice) -> Entries:
    """The one sheet that has the columns."""
    import openpyxl  # slow to import

    with path.open("rb") as file:
        with _reporting_damage(path):
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > most_to_unpack(path):
                raise unpacks_too_far(path)
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        heads = {sheet: [row.cells for row in islice(_rows(path, sheet), HEADER_WITHIN)] for sheet in sheets}
        filled = [sheet for sheet in sheets if heads[sheet]]
        if not filled:
            return
        chosen = _only_table(path, {sheet: heads[sheet] for sheet in filled}, choice)
        if others := ", ".join(repr(sheet.title) for sheet in filled if sheet is not chosen):
            warn_once(
                f"{path}: reading the sheet {chosen.title!r}, and not {others}. "
                "To read another, save it as a file of its own."
            )
        width = max(map(len, heads[chosen]))  # a workbook leaves out the blank cells that end a row
        rows = (
            row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in _rows(path, chosen)
        )
        yield from read_grid(rows, choice, too_wide="Name the extra column, or clear its cells.")


def _only_table(path: Path, heads: dict[Any, list[list[str]]], choice: Choice) -> Any:
    """`heads` holds each sheet's first rows. Notes, bare headers and hidden sheets rival no table."""
    headers = {sheet: found[0] for sheet, rows in heads.items() if (found := find_header(rows, choice))}
    shapes = [_shape(heads[sheet][index]) for sheet, index in headers.items()]

    def is_table(sheet: Any) -> bool:
        rows = heads[sheet]
        if sheet in headers:
            return len(rows) > headers[sheet] + 1
        if headers:  # it may go on from another sheet, without the header
            return all(_shape(row) in shapes for row in rows)
        return max(map(len, rows)) >= (choice.last_position() or 1)

    tables = list(filter(is_table, heads))
    tables = [sheet for sheet in tables if sheet.sheet_state == "visible"] or tables
    if len(tables) > 1 and (headers or choice.last_position() or choice.sources_only):
        names = " and ".join(repr(sheet.title) for sheet in tables)
        raise UserError(
            f"{path}: the sheets {names} each hold a table. To read one, hide the others. "
            "To read them all, copy their rows into one sheet."
        )
    return [*tables, *headers, *heads][0]


def _shape(cells: list[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    """Those that are not blank."""
    sheet.reset_dimensions()  # some programs record a wrong size
    rows = enumerate(islice(sheet.values, _MAX_ROWS), 1)
    last = 0
    while True:
        with _reporting_damage(path):
            number, values = next((row for row in rows if any(v is not None for v in row[1])), (0, ()))
        if not number:
            return
        kept = list(map(_value, values))
        yield Row(
            f"{path}, sheet {sheet.title!r}, row {number}",
            ["" if value is None else str(value) for value in kept],
            kept,
            number - last - 1,
        )
        last = number


def _value(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return _SPELT_CONTROL.sub(lambda code: chr(int(code[1], 16)), value) if isinstance(value, str) else value


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            yield
    except UserError:
        raise
    except Exception:  # openpyxl has no type of its own for this
        raise UserError(
            f"{path} is cut, damaged, encrypted or not a workbook. Export it as CSV, or copy it again."
        ) from None
