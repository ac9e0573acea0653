"""A table's own rows with one more column, as the bytes of a file in any format."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, time
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.cells import Unreadable
from ardiff.reading.column_names import normalise
from ardiff.reading.entries import Heading
from ardiff.reading.inputs import Inputs
from ardiff.reading.records import Number

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet", ".arrow", ".feather")

_ABSENT: Any = object()  # a field that a record does not have
_FORMULA = re.compile(r"\s*[=+@＝＋－＠-]")
_SIGNED_NUMBER = re.compile(r"\s*(-|[+-][\d.,]+([eE][+-]?\d+)?%?)\s*")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")  # XML cannot hold these as they are
_LONGEST_EXCEL_CELL, _MOST_EXCEL_ROWS, _EXCEL_DIGITS = 32_767, 2**20, 15


def table_bytes(inputs: Inputs, outputs: Sequence[str], suffix: str, name: Path) -> bytes:
    """`suffix` is one of SUFFIXES, and `name` is for messages."""
    heading, rows = _grid(inputs)
    taken = set(map(normalise, heading.names))
    added = next(new for n in count(1) if (new := f"output_{n}" if n > 1 else "output") not in taken)
    names = [*map(_text, heading.names), added]
    rows = [[*row, output] for row, output in zip(rows, outputs, strict=True)]
    if suffix in (".parquet", ".arrow", ".feather"):
        return _arrow(inputs, _distinct(names), rows, suffix)
    for number, row in enumerate(rows, 1):
        if lost := next((value for value in row if isinstance(value, Unreadable)), None):
            raise UserError(f"{name} cannot hold a value of row {number} ({lost.reason}). Write .parquet.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        records = [_json(dict(zip(_distinct(names), row, strict=True))) for row in rows]
        listed = "[\n" + ",\n".join(records) + "\n]\n"
        return _encoded(listed if suffix == ".json" else "".join(f"{record}\n" for record in records))
    grid = [*heading.titles, *([names] if heading.is_written else []), *rows]
    if suffix == ".xlsx":
        return _workbook(grid, name)
    own = heading.delimiter if heading.delimiter in (",", ";", "|") else ","
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter="\t" if suffix == ".tsv" else own)
    writer.writerows([_disarmed(_text(value)) for value in row] for row in grid)
    # With another line end than its own, the csv module would leave a carriage return unquoted.
    text = "".join(line.removesuffix("\r\n") + "\n" for line in lines)
    return _encoded(("\ufeff" if _has_byte_order_mark(inputs.path) else "") + text)


def _grid(inputs: Inputs) -> tuple[Heading, list[list[Any]]]:
    """A column for each field that any record has. A name that a record repeats gets several."""
    if inputs.rows is None:
        return Heading(["source"], True), [[source] for source in inputs.sources]
    columns = dict.fromkeys(_numbered(inputs.heading.names if inputs.heading else []))
    records = []
    for fields in inputs.rows:
        records.append(
            dict(zip(_numbered([name for name, _ in fields]), (v for _, v in fields), strict=True))
        )
        columns.update(dict.fromkeys(records[-1]))
    heading = inputs.heading or Heading([name for name, _ in columns], True)
    return heading, [[record.get(column, _ABSENT) for column in columns] for record in records]


def _numbered(names: Sequence[str]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for name in names:
        yield name, seen[name]
        seen[name] += 1


def _distinct(names: list[str]) -> list[str]:
    """A repeated name gets a number, as in pandas."""
    found: dict[str, None] = {}
    for name in names:
        others = (new for n in count(1) if (new := f"{name}.{n}") not in found and new not in names)
        found[next(others) if name in found else name] = None
    return list(found)


def _is_blank(value: Any) -> bool:
    return value is None or value is _ABSENT or (isinstance(value, float) and math.isnan(value))


def _text(value: Any) -> str:
    if _is_blank(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return _encoded(_json(value) if isinstance(value, list | tuple | dict | bool) else str(value)).decode()


def _json(value: Any) -> str:
    """As json.dumps, but a number stays as it was written."""
    if isinstance(value, Number):
        return value
    if isinstance(value, dict):
        fields = (f"{_json(str(key))}: {_json(item)}" for key, item in value.items() if item is not _ABSENT)
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    return json.dumps(None if _is_blank(value) else value, ensure_ascii=False, default=_text)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # JSON can spell half of a surrogate pair, and does so


def _disarmed(text: str) -> str:
    """A spreadsheet would run such a cell. After an apostrophe it is text."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _has_byte_order_mark(path: Path | None) -> bool:
    """Excel saves one, and misreads UTF-8 without it."""
    if not (path and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(3).startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))


def _workbook(grid: list[Sequence[Any]], name: Path) -> bytes:
    import openpyxl  # slow to import

    if len(grid) > _MOST_EXCEL_ROWS:
        raise UserError(f"{name} cannot hold {len(grid):,} rows. Write .csv or .jsonl.")
    book = openpyxl.Workbook()
    for number, row in enumerate(grid, 1):
        for position, given in enumerate(row, 1):
            value = _excel_value(given)
            if isinstance(value, str) and len(value) > _LONGEST_EXCEL_CELL:
                raise UserError(
                    f"{name} cannot hold row {number}, as Excel takes {_LONGEST_EXCEL_CELL:,} characters in "
                    "a cell. Write .csv or .jsonl."
                )
            cell = book.active.cell(number, position, value)
            if isinstance(value, str):
                cell.data_type = "s"  # never a formula
                cell.quotePrefix = bool(_FORMULA.match(value))  # not after it is edited either
    book.save(file := io.BytesIO())
    return file.getvalue()


def _excel_value(value: Any) -> Any:
    """A number or a date stays one, if Excel can hold it."""
    if isinstance(value, Number) and len(value) <= _EXCEL_DIGITS:
        value = json.loads(value)
    if isinstance(value, int | float) and abs(value) < 10**_EXCEL_DIGITS:
        return value
    if isinstance(value, date | time) and not getattr(value, "tzinfo", None):
        return value
    return _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", _text(value)) or None


def _arrow(inputs: Inputs, names: list[str], rows: list[list[Any]], suffix: str) -> bytes:
    import pyarrow  # slow to import
    from pyarrow import feather, parquet

    from ardiff.reading.arrow_records import arrow_table

    def column(position: int) -> Any:
        values = [None if row[position] is _ABSENT else row[position] for row in rows]
        try:
            return pyarrow.array(json.loads(_json(values)) if inputs.heading is None else values)
        except (pyarrow.ArrowException, OverflowError, UnicodeError):  # of several types
            return pyarrow.array([None if value is None else _text(value) for value in values])

    if inputs.path and inputs.kind in ("Parquet", "Arrow") and rows:  # its types stay as they are
        table = arrow_table(inputs.path, inputs.kind).append_column(names[-1], column(-1))
    else:
        table = pyarrow.table([column(position) for position in range(len(names))], names)
    try:
        (parquet.write_table if suffix == ".parquet" else feather.write_feather)(table, file := io.BytesIO())
    except pyarrow.ArrowException as error:
        raise UserError(f"{suffix} cannot hold these rows ({error}). Write .jsonl.") from None
    return file.getvalue()
