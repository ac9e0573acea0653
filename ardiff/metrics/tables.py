"""Taking one side's texts out of a table, which the readers of training data open."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.metrics.pairing import Id, TextFile
from ardiff.reading.column_names import IDENTIFIER, SOURCES, normalise, stem
from ardiff.reading.columns import Choice, ColumnError, Columns
from ardiff.reading.entries import Entry
from ardiff.reading.readers import read_table
from ardiff.reading.records import Records, read_records


@dataclass(frozen=True)
class Side:
    tag: str  # in WMT's XML
    letters: str  # of fairseq's lines, the best first
    name: str  # the one to advise for its column
    columns: tuple[str, ...]  # patterns for that name, without a plural or a number; the surest first


_EITHER = "translation|summary|highlight|abstract|response|completion|answer|caption"
OUTPUTS = Side(
    "hyp",
    "DH",
    "prediction",
    (
        "prediction",
        r"(\w+_)?(pred|prediction|predicted|hyp|hypothesi|hypothese|generated|generation|decoded)(_\w+)?",
        r"output|output_text|(model|system|sys|mt)_(output|text|" + _EITHER + ")|mt|candidate",
        _EITHER,
        "target|tgt|target_text",
        "text",
    ),
)
REFERENCES = Side(
    "ref",
    "TDH",
    "reference",
    (
        "ref|reference",
        r"(\w+_)?(ref|reference|gold|ground_truth|expected)(_(text|output|" + _EITHER + "))?",
        "(target|tgt|trg)(_text|_sentence)?|scene",
        f"{_EITHER}|answers.text",
        "label",
        "output|output_text",
        "text",
    ),
)
SOURCE_SIDE = Side("src", "S", "source", tuple(map(stem, SOURCES)))
# Not the nameless index of pandas, which may be that of a larger table.
_ID = re.compile(r"(\w+_)?(id|idx)|(doc|seg)id|index")
_MEASUREMENT = re.compile(r".*_(id|idx|score|length|len|token|time|prob|logprob|lang|language)")
# Of the cells with spaces only these are names, as "just as expected" is a text.
_PHRASE = re.compile(
    rf"(?i)((model|system|human|mt|gold|target|expected|predicted|generated|reference|ref|ground|truth|text|output|prediction|{_EITHER}|\d+)s?\b\s*)+"
)


def side_columns(side: Side, header: Iterable[str]) -> list[str]:
    """The names in `header` that mark this side most surely."""
    names = [normalise(name) for name in header if " " not in name.strip() or _PHRASE.fullmatch(name.strip())]
    names = [name for name in names if not _MEASUREMENT.fullmatch(stem(name))]
    found = ([name for name in names if re.fullmatch(pattern, stem(name))] for pattern in side.columns)
    return next(filter(None, found), [])


@dataclass
class _SideChoice(Choice):
    """Makes the readers look for one side, and take it as a row's references."""

    side: Side = OUTPUTS
    path: Path = Path()

    def find(self, header: Iterable[str], known_to_be_header: bool = False) -> Columns:
        if self.side is SOURCE_SIDE:
            return super().find(header, known_to_be_header)
        names = [name for name in header if name.strip()]
        found = side_columns(self.side, names)
        if not found and known_to_be_header:
            found = [name for name in map(normalise, names) if not IDENTIFIER.fullmatch(name)]
            found = found if len(found) == 1 and not found[0].startswith(("source", "src")) else []
        if not found:
            raise ColumnError(f"no column is named {self.side.name!r}.")
        if len(found) > 1 and self.side is not REFERENCES:
            raise UserError(
                f"{self.path}: each of the columns {', '.join(map(repr, found[:8]))} could be meant. "
                f"Name only one {self.side.name!r}."
            )
        return Columns((found[0],), tuple(found))


def read_column(path: Path, kind: str, side: Side, records: Records | None = None) -> TextFile:
    """Raises `ColumnError` if no header shows the column. `records` stand in for a pipe, which is used up."""
    choice = _SideChoice(sources_only=True, side=side, path=path)
    table = read_records(path, records, choice) if records else read_table(path, kind, choice)
    entries = [entry for entry in table if isinstance(entry, Entry)]
    if any(len(entry.fields) > 1 for entry in entries):  # only in a lone column is a blank row a blank text
        entries = [entry for entry in entries if entry.examples]
    return TextFile(path, [_texts(entry, side) for entry in entries], _ids(entries), is_table=True)


def _texts(entry: Entry, side: Side) -> list[str]:
    # Programs write a lone blank cell as "", even in TSV, whose quotes are mostly part of the text.
    if not entry.examples or [value for _, value in entry.fields] == ['""']:
        return [""]
    example = entry.examples[0]
    return example.references if side is not SOURCE_SIDE and any(example.references) else [example.source]


def _ids(entries: Sequence[Entry]) -> list[Id] | None:
    """From the first column of ids that tells all the rows apart, or else from all of them together."""
    columns: dict[str, list[str]] = {}
    for name, value in (field for entry in entries for field in entry.fields):
        if _ID.fullmatch(normalise(name)) and value not in (None, ""):
            columns.setdefault(normalise(name), []).append(str(value).strip())
    ranked = sorted(columns, key=lambda name: (name != "id", name == "index"))
    full = [columns[name] for name in ranked if len(columns[name]) == len(entries)]
    chosen = [column for column in full if len(set(column)) == len(column)][:1] or full
    return [("", "/".join(parts)) for parts in zip(*chosen, strict=True)] or None
