"""From the value in a cell to text."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.examples import Example

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# As Python, JSON and NumPy print a list. NumPy puts no commas between the items.
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_STRING}\s*+,?\s*+)*+\]")


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that could not be converted, which matters only if its column is used."""

    reason: str


def cell_text(value: Any, column: str, where: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Unreadable):
        raise UserError(f"{where}: '{column}' cannot be read ({value.reason}). Mend or remove the row.")
    if isinstance(value, tuple):
        raise UserError(f"{where}: '{column}' has several texts, but a source is one. Remove the others.")
    if isinstance(value, list | dict):
        raise UserError(f"{where}: '{column}' holds a {type(value).__name__}, not text. Make it one string.")
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
        text.encode()  # JSON can spell half of a surrogate pair
    except UnicodeError:
        raise UserError(f"{where}: '{column}' is not valid Unicode text. Mend or remove the row.") from None
    if len(text) > MAX_LINE_CHARACTERS:
        raise UserError(f"{where}: '{column}' is longer than {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
    return text.lower() if isinstance(value, bool) else text


def printed_list(cell: str) -> list[str] | None:
    """The texts, if the cell is a list of them as pandas writes one into CSV."""
    if not _PRINTED_LIST.fullmatch(cell.strip()):
        return None
    try:
        return json.loads(cell)
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes
            return [ast.literal_eval(item) for item in re.findall(_STRING, cell)]
    except (ValueError, SyntaxError):
        return None


def make_example(source: str, references: Iterable[str], keeps_end: bool = False) -> Example:
    """Blank references are left out, unless there is no other."""
    return Example(source.strip(), list(filter(None, map(str.strip, references))) or [""], keeps_end)


def sorted_concepts(concepts: str) -> str:
    """CommonGen's copies order and separate a concept set differently; this is the one form of them all."""
    return " ".join(sorted(concepts.replace("#", " ").split()))
