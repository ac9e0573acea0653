"""Examples from the files that people have: telling their formats apart, and reading each."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.reading.columns import OPTIONS, Choice, ColumnError
from ardiff.reading.delimited import opens_like_a_table, read_delimited
from ardiff.reading.dialogues import dialogue_column, is_dialogue
from ardiff.reading.entries import Entries, Entry
from ardiff.reading.examples import Example
from ardiff.reading.grid import HEADER_WITHIN, find_header
from ardiff.reading.json_records import BY_LINE, json_records
from ardiff.reading.lines import iter_chunks, iter_lines
from ardiff.reading.notices import warn_once
from ardiff.reading.parallel import read_parallel
from ardiff.reading.records import read_records
from ardiff.reading.unpacking import binary_kind, inner_suffix, open_bytes
from ardiff.reading.workbooks import is_workbook, read_workbook
from ardiff.reading.xml_records import xml_records

_FORMATS = {
    **dict.fromkeys([".json", *BY_LINE], "JSON"),
    **dict.fromkeys([".csv", ".tsv"], "delimited"),
    **dict.fromkeys([".arrow", ".feather"], "Arrow"),
    ".parquet": "Parquet",
}
_PROLOGUE = r"(?:<[?!][^>]*+>\s*+)*+"
_SGML = re.compile(rf"{_PROLOGUE}<(mteval|srcset|refset|tstset|doc|seg)[\s>]", re.IGNORECASE)
_PAIRED_XML = re.compile(rf"{_PROLOGUE}<(tmx|xliff|dataset)[\s>]", re.IGNORECASE)
_XML = re.compile(rf"<\?xml|<!doctype|{_PAIRED_XML.pattern}", re.IGNORECASE)
_SIDES = ("text", "SGML")  # such a file holds only the sources or only the references


def read_examples(
    paths: Sequence[Path], source_column: str | None = None, target_column: str | None = None
) -> Iterator[Example]:
    """Stream one table or its shards; or parallel text: a file of sources, then one for each reference."""
    count, any_source, any_reference = 0, False, False
    for example in _read(paths, Choice(source_column, target_column)):
        count += 1
        any_source, any_reference = (
            any_source or bool(example.source),
            any_reference or any(example.references),
        )
        yield example
    if not count:
        raise UserError(f"{paths[0]} holds no examples. Check that it is the right file.")
    if not (any_source and any_reference):
        remedy = (
            f"Check the file, or choose other columns with {OPTIONS}." if len(paths) == 1 else "Check them."
        )
        side = "reference" if any_source else "source"
        warn_once(f"{' and '.join(map(str, paths))}: every {side} is blank. {remedy}")


def is_parallel(paths: Sequence[Path]) -> bool:
    return len(paths) > 1 and all(file_format(path) in _SIDES for path in paths)


def format_of_sources(path: Path, choice: Choice) -> str:
    """A file's format for `read_table`, or "SGML", or "lines" for text that nothing shows to be a table."""
    kind = file_format(path)
    if kind not in ("text", "XML") or choice.is_given:
        return kind
    if _is_pipe(path):
        return "lines"
    opening = _opening(path)
    if kind == "XML" or (inner_suffix(path) == ".xml" and opening.startswith("<")):
        return "XML" if _PAIRED_XML.match(opening) or inner_suffix(path) == ".xml" else "lines"
    if _opens_json(opening):
        return kind if _has_known_fields(path) else "lines"
    head = list(islice(filter(str.strip, iter_lines(path)), HEADER_WITHIN))
    return kind if opens_like_a_table(head) else "lines"


def _has_known_fields(path: Path) -> bool:
    """Lines of JSON may themselves be the sources, as when a model describes data."""
    try:
        _, record = next(json_records(path, ".jsonl"), ("", None))
    except UserError:
        return False
    if not isinstance(record, dict):
        return is_dialogue(record)
    return "translation" in record or bool(
        dialogue_column(record) or find_header([[*record]], Choice(sources_only=True))
    )


def _read(paths: Sequence[Path], choice: Choice) -> Iterator[Example]:
    formats = list(map(file_format, paths))
    tables = [path for path, kind in zip(paths, formats, strict=True) if kind not in _SIDES]
    if len(paths) > 1 and not tables:
        yield from read_parallel(paths, [kind == "SGML" for kind in formats])
        return
    rename = "If these files are parallel text, rename them to .txt."
    if 0 < len(tables) < len(paths):
        raise UserError(
            f"{tables[0]} is a table, but not all of the files are. Give only tables, or only text. {rename}"
        )
    for path, kind in zip(paths, formats, strict=True):
        try:
            for entry in read_table(path, kind, choice):
                if isinstance(entry, Entry):
                    yield from entry.examples
        except ColumnError as error:
            if len(paths) == 1:
                raise
            raise UserError(f"{error} Several tables are read one after another. {rename}") from None


def file_format(path: Path) -> str:
    if is_workbook(path):
        return "workbook"
    named = _FORMATS.get(inner_suffix(path))
    if _is_pipe(path):  # a look at its start would use that up
        return named or "text"
    with open_bytes(path) as stream:
        kind = binary_kind(stream) or named
    if kind:
        return kind
    opening = _opening(path)
    if _SGML.match(opening) and "<seg" in opening.lower():
        return "SGML"
    return "XML" if _XML.match(opening) else "text"


def read_table(path: Path, kind: str, choice: Choice) -> Entries:
    if _is_pipe(path):
        raise UserError(f"{path} is a pipe, and a table is read more than once. Save it to a file first.")
    if kind == "SGML":
        raise UserError(f"{path} is SGML with one side of a test set. Give the sources, then the references.")
    if kind == "workbook":
        return read_workbook(path, choice)
    if kind in ("Parquet", "Arrow"):
        from ardiff.reading.arrow_records import arrow_records  # pyarrow is slow to import

        return read_records(path, arrow_records(path, kind), choice)
    suffix = inner_suffix(path)
    if kind == "XML" or (kind == "text" and suffix == ".xml" and _opening(path).startswith("<")):
        return read_records(path, xml_records(path, choice.sources_only), choice)
    if kind == "JSON" or (kind == "text" and _opens_json(_opening(path))):
        return read_records(path, json_records(path, suffix), choice)
    return read_delimited(path, suffix, choice)


def _opens_json(opening: str) -> bool:
    """A text may open with a bracket too, as in "[Applause]"."""
    return re.match(r'\{\s*("|\}|$)|\[\s*([\[\]{"]|-?\d[\d.]*\s*,|null|$)', opening) is not None


def _is_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _opening(path: Path) -> str:
    return next(iter_chunks(path, 65_536), "").lstrip()
