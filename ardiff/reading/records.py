"""From records, as JSON, Parquet and XML files hold them, to examples."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.column_names import INPUTS, REQUESTS, normalise
from ardiff.reading.columns import OPTIONS, Choice, ColumnError, Columns
from ardiff.reading.dialogues import dialogue_column, is_dialogue, is_turn, last_request, replies
from ardiff.reading.entries import Entries, Entry, Fields
from ardiff.reading.examples import Example
from ardiff.reading.grid import doubt_first_row, find_header, is_header, positions
from ardiff.reading.joining import is_preamble
from ardiff.reading.notices import warn_once

Records = Iterator[tuple[str, Any]]  # each with its place in the file
_Reading = Callable[[Any, str], Entry | None]

_MOST_NULL_RECORDS = 1_000


class Number(str):
    """A JSON number, as it was written."""


def read_records(path: Path, records: Records, choice: Choice) -> Entries:
    """The first record settles the columns, so that a later order of keys changes nothing."""
    waiting: list[tuple[str, Any]] = []
    mistake: ColumnError | None = None
    for where, record in islice(records, _MOST_NULL_RECORDS):
        waiting.append((where, record))
        try:
            read = _reading(path, record, where, choice)
        except ColumnError as error:
            mistake = ColumnError(f"{where}: {error}")
            if isinstance(record, dict) and any(value in (None, "", {}, []) for value in record.values()):
                continue  # a null object hides its fields, so a later record must show them
            break
        yield from filter(None, (read(each, place) for place, each in chain(waiting, records)))
        return
    if mistake:
        raise mistake


def _reading(path: Path, first: Any, where: str, choice: Choice) -> _Reading:
    if is_dialogue(first):
        return _dialogue_reading(path, None, choice)
    if choice.sources_only and isinstance(first, str):
        return _text_reading()
    if isinstance(first, list) and len(first) > (0 if choice.sources_only else 1):
        return _list_reading(first, where, choice)
    names = [name for name, _ in _fields(first, where)]
    name = None if choice.is_given or is_header(names) else dialogue_column(first)
    is_asked = any(normalise(other) in (*REQUESTS, *INPUTS) for other in names)
    if name and not (is_asked and is_preamble(normalise(name))):  # a history may stand before a question
        return _dialogue_reading(path, name, choice)
    try:
        # A null translation hides its languages, and is no source itself.
        columns = choice.adopt(choice.find(names, "translation" not in names and not is_turn(first)), where)
    except ColumnError:
        if is_turn(first):
            raise ColumnError(
                'each record is one turn of a dialogue. Write each dialogue as {"messages": [turns]}.'
            ) from None
        raise

    def read(record: Any, place: str) -> Entry:
        fields = _fields(record, place)
        return Entry(
            [*record.items()] if isinstance(record, dict) else fields, _examples(columns, fields, place)
        )

    return read


def _text_reading() -> _Reading:
    columns = Choice(sources_only=True).find(["source"])
    return lambda text, place: Entry([("source", text)], _examples(columns, [("source", text)], place))


def _dialogue_reading(path: Path, name: str | None, choice: Choice) -> _Reading:
    """`name` is the field that holds the turns, or None if each record is nothing but its turns."""

    def read(record: Any, place: str) -> Entry:
        turns, fields, beside = record, [("messages", record)], []
        if name is not None:
            has_turns = isinstance(record, dict) and name in record
            turns, fields = ((record[name] or []), [*record.items()]) if has_turns else (None, [])
            beside = [*_fields({key: value for key, value in fields if key != name}, place)]
        if choice.sources_only:
            return Entry(fields, [last_request(turns, beside, place)])
        return Entry(fields, list(replies(turns, beside, place, path)))

    return read


def _list_reading(first: list[Any], where: str, choice: Choice) -> _Reading:
    """Lists are rows under a header, rows to take by position, or a source and then its references."""
    cells = [cell if isinstance(cell, str) else "" for cell in first]
    header: list[Any] | None = None
    names: list[str] | None = None
    skip = 0
    if found := find_header([cells], choice):
        header, names, columns = first, cells, choice.adopt(found[1], where)
    elif choice.last_position() is not None:
        header, names = first if is_header(cells) else None, positions(len(first))
        columns = choice.find(names)
    else:
        columns = choice.find(["source", "target"])
        skip = int(len(first) > 2 and isinstance(first[0], Number))

    told, count = False, 0

    def examples(record: Any, place: str) -> list[Example]:
        nonlocal told, count
        count += 1
        if count == 2 and not header and isinstance(record, list):
            doubt_first_row(where, cells, [cell for cell in record if isinstance(cell, str)])
        if isinstance(record, list) and len(record) == 1 and choice.sources_only:
            record = [*record, None]
        if not isinstance(record, list) or len(record) < 2 + skip:
            return _examples(columns, _fields(record, place), place)
        if names:
            return _examples(columns, list(zip(names, record, strict=False)), place)
        if len(record) > 2 and not told:
            told = True
            parts = "an id, a source" if skip else "a source"
            warn_once(
                f"{place}: taking each list as {parts} and then its references. If it is the turns of a "
                f'dialogue, write it as {{"turns": [...]}}. To pick items, give their positions '
                f"with {OPTIONS}."
            )
        return _examples(columns, _fields(record[skip:], place), place)

    def read(record: Any, place: str) -> Entry | None:
        if header and record == header:
            return None
        found = examples(record, place)
        if isinstance(record, dict):
            return Entry([*record.items()], found)
        labels = cells if header else []
        return Entry([*zip([*labels, *positions(len(record))[len(labels) :]], record, strict=False)], found)

    return read


def _examples(columns: Columns, fields: Fields, where: str) -> list[Example]:
    return [columns.example(fields, where)] if any(value not in (None, "") for _, value in fields) else []


def _fields(record: Any, where: str) -> Fields:
    """A nested object's fields are named outer.inner, and a list is a source and then its references."""
    if isinstance(record, list) and len(record) > 1:
        return [("source", record[0]), *(("target", item) for item in record[1:])]
    if not isinstance(record, dict):
        raise UserError(f'{where}: not a record. Write each as {{"source": "...", "target": "..."}}.')
    fields: list[tuple[str, Any]] = []
    for name, value in record.items():
        if isinstance(value, dict) and value:
            fields += [(f"{name.strip()}.{key.strip()}", inner) for key, inner in value.items()]
        else:
            fields.append((name, None if value == {} else value))
    return fields
