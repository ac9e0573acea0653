"""Reading outputs and references, as other tools write them.

A layout with only one meaning is read. Any other is refused, or gets a warning that says how it was read.
"""

import csv
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError, warn
from ardiff.metrics.pairing import TextFile, filled, grouped, without_numbering
from ardiff.metrics.segments import OPENING, read_segments
from ardiff.metrics.tables import OUTPUTS, REFERENCES, SOURCE_SIDE, Side, read_column, side_columns
from ardiff.reading.columns import ColumnError
from ardiff.reading.lines import read_lines
from ardiff.reading.readers import file_format
from ardiff.reading.records import Records
from ardiff.reading.text_traits import oddities
from ardiff.reading.unpacking import inner_suffix

_FAIRSEQ_LINE = re.compile(r"([STHD])-(\d{1,12})\t(.*)", re.DOTALL)
_COLUMN_BREAK = re.compile(r"\t| \|\|\|(?: |$)")
_LABEL = re.compile(r"\s*(?=\S*\d)[\w.:/#+-]+\s*")  # an id or a score
_NAMES = re.compile(r"([\w-]*([\t,;][\w-]+)+|(?i:prediction|hypothesis|reference))\s*")
_VERBATIM = "If each line is the text as it stands, add --verbatim."


def read_files(hyp: Path, refs: Sequence[Path], source: Path | None, verbatim: bool) -> list[TextFile]:
    """The outputs, each file of references, and any sources."""
    if verbatim:
        return [TextFile.of_lines(path, read_lines(path)) for path in (hyp, *refs, source) if path]
    outputs = read_outputs(hyp)
    others = [_read_references(path, outputs) for path in refs]
    others += [_read(source, SOURCE_SIDE)] if source else []
    first = others[0] if others else TextFile(hyp, [])
    return [without_numbering(outputs, first), *(without_numbering(file, outputs) for file in others)]


def read_outputs(path: Path) -> TextFile:
    file = _read(path, OUTPUTS)
    if any(len(row) > 1 for row in file.rows):
        raise UserError(
            f"{path} holds several outputs for one example, in columns, lists or documents. "
            f"Keep only one system's output, as cut -f does with a column. {_VERBATIM}"
        )
    return file


def _read_references(path: Path, outputs: TextFile) -> TextFile:
    file = _read(path, REFERENCES)
    if file.ids:
        return file if len(file.rows) == len(outputs.rows) else grouped(file)
    runs = groupby(file.rows, lambda row: bool("".join(row).strip()))
    groups = [[text for row in rows for text in row] for has_text, rows in runs if has_text]
    if max(2, filled(outputs.rows)) <= len(groups) <= len(outputs.rows) < filled(file.rows):
        warn(f"{path} was read as {len(groups)} groups of references, parted by blank lines.")
        return TextFile(path, groups)
    return file


def _read(path: Path, side: Side) -> TextFile:
    kind = file_format(path) if path.is_file() else "text"  # the readers of tables take no pipe
    if kind in ("workbook", "Parquet", "Arrow"):
        return _table(path, kind, side) or _refuse_columns(path, side)
    lines = read_lines(path)
    start = next((line for line in lines if line.strip()), "")
    if any(_FAIRSEQ_LINE.match(line) and line[0] in side.letters for line in lines):
        return TextFile(path, _fairseq_rows(path, lines, side.letters))
    if OPENING.match(start):
        return read_segments(path, "\n".join(lines), side.tag)
    if kind == "JSON" or any(oddity.kind == "json" for oddity in oddities(lines)):
        return _read_json(path, lines, side, by_name=kind == "JSON")
    has_header = _NAMES.fullmatch(start) and side_columns(side, re.split("[\t,;]", start))
    if kind == "delimited" or has_header:
        if file := _table(path, "delimited", side):
            return file
        if re.fullmatch(r'[^\W\d][\w\t,;"-]*', start) and len(lines) > 1:
            _refuse_columns(path, side)
    return _read_columns(path, lines, side)


def _table(path: Path, kind: str, side: Side, records: Records | None = None) -> TextFile | None:
    with suppress(ColumnError):
        return read_column(path, kind, side, records)
    return None


def _refuse_columns(path: Path, side: Side) -> TextFile:
    raise UserError(
        f"{path} is a table, but no header shows which column to take. Name that column {side.name!r}. "
        f"{_VERBATIM}"
    )


def _read_columns(path: Path, lines: list[str], side: Side) -> TextFile:
    """Lines without a header. Ids and scores beside the texts are no part of them."""
    if not (rows := _cells(path, lines)):
        return TextFile.of_lines(path, lines)

    def are_labels(end: int) -> bool:
        cells = [row for row in rows if row]
        return any(len(row) > 1 for row in cells) and all(_LABEL.fullmatch(row[end]) for row in cells)

    labels: list[list[str | None]] = []
    while are_labels(0) or (not labels and _open_with_names(rows, side)):
        labels.append([row.pop(0).strip() if row else None for row in rows])
    was_numbered = bool(labels)
    while are_labels(-1):
        rows, was_numbered = [row[:-1] for row in rows], True
    ids = None
    if labels and not any(re.fullmatch(r"-[\d.e-]+|\d*\.\d+", label or "") for label in labels[0]):
        rows = [row for row, label in zip(rows, labels[0], strict=True) if label]  # an id marks every row
        ids = [("", label.lstrip("0") or "0") for label in labels[0] if label]
    widths = {len(row) for row in rows if "".join(row).strip()}
    if side is SOURCE_SIDE or (side is OUTPUTS and len(widths) > 1):
        rows = [[" ".join(row)] for row in rows]
    elif side is REFERENCES and max(widths, default=0) > 1:
        warn(f"{path} has columns, and each was read as one reference. {_VERBATIM}")
    return TextFile(
        path, [[text for text in row if text.strip()] or [""] for row in rows], ids, ("ids",) * was_numbered
    )


def _open_with_names(rows: list[list[str]], side: Side) -> bool:
    """Whether a word of its own stands before each sentence. Without a digit, it may be a short reference."""
    names = [row[0].strip() for row in rows if row]
    if len(set(names)) < len(names) or any(" " in name for name in names):
        return False
    fits = side is OUTPUTS or 2 * sum(map(bool, map(_LABEL.fullmatch, names))) > len(names)
    return fits and 2 * sum(" " in row[1].strip() for row in rows if row[1:]) > len(names)


def _cells(path: Path, lines: list[str]) -> list[list[str]]:
    """Empty if the lines have no columns, though their texts may hold a comma, or a tab for a space."""
    texts = [text for line in lines if (text := line.strip())]
    if inner_suffix(path) == ".csv" and texts and "\t" not in texts[0]:
        delimiter = ";" if all(re.search(r";\S", text) for text in texts) else ","
        with suppress(csv.Error):
            rows = list(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, strict=True))
            if (
                all(row == [] or not row[-1].startswith(" ") for row in rows)
                and len({*map(len, rows)} - {0}) == 1
            ):
                return rows
    if 2 * sum(bool(_COLUMN_BREAK.search(text)) for text in texts) < max(len(texts), 1):
        return []
    rows = [_COLUMN_BREAK.split(line.rstrip("\t")) if line.strip() else [] for line in lines]
    return [] if max(map(len, rows)) > 3 and not any(" " in text for text in texts) else rows


def _fairseq_rows(path: Path, lines: list[str], letters: str) -> list[list[str]]:
    """The lines of the first of `letters` that occurs. H- lines and their detokenised D- have a score."""
    found = [match.groups() for line in lines if (match := _FAIRSEQ_LINE.match(line))]
    letter = next(letter for letter in letters if any(letter == row[0] for row in found))
    texts: dict[int, str] = {}
    for _, number, rest in (row for row in found if row[0] == letter):
        score, _, text = rest.partition("\t")
        scored = letter in "HD" and re.fullmatch(r"-?(inf|nan|[\d.]+(e[-+]?\d+)?)", score)
        texts.setdefault(int(number), text if scored else rest)  # the best of an n-best list comes first
    if missing := [number for number in range(len(texts)) if number not in texts]:
        raise UserError(
            f"{path} is fairseq's log, and it has no line {letter}-{missing[0]}. Decode the whole test set."
        )
    warn(f"{path} is fairseq's log. Its {letter}- lines were read, in the order of their numbers.")
    return [[texts[number]] for number in range(len(texts))]


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)


def _read_json(path: Path, lines: list[str], side: Side, by_name: bool) -> TextFile:
    """In a file that is not named as JSON, the objects may be the texts, unless a field shows otherwise."""
    first = _json(next(filter(str.strip, lines), ""))
    if isinstance(first, dict) and "candidates" in first and side is OUTPUTS:
        raise UserError(
            f"{path} holds pools of candidates. Run `ardiff mbr {shlex.quote(str(path))} > outputs.txt`, "
            "and score that file."
        )
    whole = _json("\n".join(lines))
    by_id = isinstance(whole, dict) and all(
        _LABEL.fullmatch(key) and isinstance(whole[key], str) for key in whole
    )
    if by_id and not side_columns(side, whole):
        return TextFile(path, [[text] for text in whole.values()], [("", key) for key in whole])
    if not by_name and isinstance(first, dict) and not side_columns(side, first):
        _refuse_columns(path, side)
    piped = ((f"{path}, line {n}", _json(line)) for n, line in enumerate(lines, 1) if line.strip())
    return _table(path, "JSON", side, None if path.is_file() else piped) or _refuse_columns(path, side)
