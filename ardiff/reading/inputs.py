"""The sources that a model is to answer: one for each line of plain text, or for each row of a table."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.reading.columns import Choice
from ardiff.reading.entries import Fields, Heading
from ardiff.reading.lines import MAX_HELD_BYTES, read_lines
from ardiff.reading.parallel import read_segments
from ardiff.reading.readers import format_of_sources, read_table


@dataclass(frozen=True)
class Inputs:
    path: Path | None
    kind: str  # of the format
    sources: list[str]
    rows: Sequence[Fields] | None = None  # as the file holds them, if it is a table
    heading: Heading | None = None


def is_plain_text(path: Path | None, source_column: str | None, target_column: str | None) -> bool:
    return _kind(path, Choice(source_column, target_column, sources_only=True)) == "lines"


def read_inputs(path: Path | None, source_column: str | None, target_column: str | None) -> Inputs:
    """Each source is built as for training, but needs no target. None is standard input."""
    choice = Choice(source_column, target_column, sources_only=True)
    kind = _kind(path, choice)
    if path is None or kind == "lines":
        return Inputs(path, kind, read_lines(path))
    if kind == "SGML":
        return Inputs(path, kind, read_segments(path))
    sources: list[str] = []
    rows: list[Fields] = []
    heading, room = None, MAX_HELD_BYTES
    for entry in read_table(path, kind, choice):
        if isinstance(entry, Heading):
            heading = entry
            continue
        sources.append(entry.examples[0].source if entry.examples else "")
        rows.append(entry.fields)
        room -= sum(map(sys.getsizeof, (sources[-1], entry.fields, *(value for _, value in entry.fields))))
        if room < 0:
            raise UserError(
                f"{path}: over {MAX_HELD_BYTES // 10**6} MB to hold in memory, by row {len(rows):,}. "
                "Split the table into parts."
            )
    return Inputs(path, kind, sources, rows, heading)


def _kind(path: Path | None, choice: Choice) -> str:
    if path is None and choice.is_given:
        raise UserError("standard input is read as plain lines. To read a table, name its file with --input.")
    return format_of_sources(path, choice) if path else "lines"
