"""JSON Lines and JSON as streams of records, each with its place in the file."""

import json
import re
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.dialogues import dialogue_column, is_dialogue
from ardiff.reading.lines import iter_lines, read_document
from ardiff.reading.records import Number, Records

BY_LINE = (".jsonl", ".ndjson")

# Numbers stay as they were written, and NaN is how pandas writes a missing value.
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False)
_OPENS_DOCUMENT = re.compile(r"\s*([\[{]\s*$|\[\s*[\[{])")  # indented JSON or an array, despite its name
_NEXT_VALUE = re.compile(r"[^\s,]")


def json_records(path: Path, suffix: str) -> Records:
    """A .jsonl file is streamed. Any other JSON, which may be one long line, is read whole."""
    if suffix in BY_LINE and not _OPENS_DOCUMENT.match(next(filter(str.strip, iter_lines(path)), "")):
        for number, line in enumerate(iter_lines(path), 1):
            yield from _values(path, line, number)
        return
    values = _values(path, read_document(path).replace("\r\n", "\n"), 1)
    first = list(islice(values, 2))
    rows = _table_in(first[0][1], path) if len(first) == 1 else None
    if rows is None:
        yield from chain(first, values)
    else:
        yield from ((f"{path}, record {number}", row) for number, row in enumerate(rows, 1))


def _values(path: Path, text: str, first_line: int) -> Records:
    """The JSON values that follow one another in `text`."""
    position, counted, line = 0, 0, first_line
    while found := _NEXT_VALUE.search(text, position):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, position = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise UserError(f"{path}, {place}: broken JSON: {_cause(error)}.") from None
        except RecursionError:
            raise UserError(f"{path}, line {line}: JSON nested too deeply. Use flat records.") from None
        yield f"{path}, line {line}", value


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[max(0, error.pos - 200) : error.pos].rstrip(), error.doc[error.pos :][:3]
    if before.endswith(",") and after.startswith(("]", "}")):
        return "a comma before the closing bracket. Remove that comma"
    if after.startswith(("```", "//", "/*", "#")):
        return "a comment or a Markdown fence. Remove it"
    return f"{error.msg.removesuffix(' at').removesuffix(' starting')}. Mend or remove that record"


def _table_in(value: Any, path: Path) -> list[Any] | None:
    """The rows, if `value` is a whole table rather than one record."""
    if isinstance(value, list):
        return None if is_dialogue(value) and len(value[0]) == 2 else value
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("columns"), list) and _is_list_of(list, value.get("data")):  # pandas' "split"
        if any(not isinstance(row, list) or len(row) != len(value["columns"]) for row in value["data"]):
            raise UserError(f"{path}: a row of 'data' does not match 'columns'. Export the table again.")
        return [dict(zip(map(str, value["columns"]), row, strict=True)) for row in value["data"]]
    parts = list(value.values())
    one_column = _is_list_of(str, parts[0]) and not dialogue_column(value)
    alike = all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts)
    if alike and (len(parts) > 1 or one_column):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]  # by column
    if all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for key in parts[0]) and parts[0]:  # by column, then by row, as pandas writes
            return [{name: column.get(row) for name, column in value.items()} for row in parts[0]]
        return None if "translation" in value else [{"id": key} | row for key, row in value.items()]
    wrapped = [
        part
        for name, part in value.items()
        if (_is_list_of(dict, part) and not (is_dialogue(part) and len(part[0]) == 2))
        or (name == "data" and _is_list_of(list, part))
    ]
    return wrapped[0] if len(wrapped) == 1 else None


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)
