"""Text files as lines, however they were saved. Only a line feed ends a line."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, zip_longest
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.unpacking import binary_kind, most_to_unpack, name_of, open_bytes, unpacks_too_far

MAX_BLANK_LINES = 1_000_000  # in a row
MAX_HELD_BYTES = 400_000_000  # of lines in memory at once

_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_UP_TO_UTF16_SPACE = re.compile(rb"(?!\xff\xfe|\xfe\xff|\0\0)(..)*?(?=\0[ \n]|[ \n]\0)", re.DOTALL)


def iter_lines(path: Path | None, longest: int = MAX_LINE_CHARACTERS, returns: bool = False) -> Iterator[str]:
    """The lines of a file, or of standard input for None, without their ends. Blank ones are kept.

    With `returns`, a line keeps the carriage return before its line feed.
    """
    with _open_text(path) as text:
        most, last_filled = longest + len("\ufeff\r\n"), 0
        for number in count(1):
            try:
                raw = text.readline(most)
            except UnicodeError:
                raise _undecodable(path, number, text) from None
            line = raw.removeprefix("\ufeff").rstrip("\r\n")
            if raw in ("", "\ufeff"):
                return
            _check(line, path, number, text)
            if len(line) > longest or (len(raw) == most and not raw.endswith("\n")):
                raise UserError(
                    f"{name_of(path)}, line {number}: longer than {longest:,} characters. "
                    "Put each text on its own line, ended by a line feed."
                )
            if line.strip():
                last_filled = number
            elif number - last_filled > MAX_BLANK_LINES:
                raise UserError(
                    f"{name_of(path)}, line {last_filled + 1}: over {MAX_BLANK_LINES:,} blank lines "
                    "in a row. Remove them."
                )
            # No line feed anywhere, and a return at the very end: old Mac text, not stray returns.
            if number == 1 and raw.endswith("\r"):
                yield from line.split("\r")
            else:
                yield f"{line}\r" if returns and raw.endswith("\r\n") else line


def read_lines(path: Path | None) -> list[str]:
    return _hold(zip(iter_lines(path)), path)[0]


def iter_aligned(*paths: Path | None) -> Iterator[tuple[str, ...]]:
    """Line n of every file, for each n. Only blank lines may run past the end of the shortest."""
    counts = [0] * len(paths)
    unmatched = 0
    for number, row in enumerate(zip_longest(*map(iter_lines, paths)), 1):
        counts = [before if line is None else number for before, line in zip(counts, row, strict=True)]
        if None not in row:
            yield row
        elif not unmatched and any(line and line.strip() for line in row):
            unmatched = number
    if unmatched:
        sizes = ", ".join(f"{name_of(path)} has {size}" for path, size in zip(paths, counts, strict=True))
        raise UserError(
            f"unequal line counts: {sizes}, so line {unmatched} has no partner. "
            "Give each file one line per example, in the same order."
        )


def read_aligned(*paths: Path | None) -> list[list[str]]:
    """The lines of each file, all equal in number."""
    return _hold(iter_aligned(*paths), *paths)


def iter_chunks(path: Path, size: int) -> Iterator[str]:
    """A file's text, `size` characters at a time, for formats in which lines mean nothing."""
    with _open_text(path) as text:
        number = 1
        try:
            while chunk := text.read(size):
                _check(chunk, path, number, text)
                number += chunk.count("\n")
                yield chunk
        except UnicodeError:
            raise _undecodable(path, number, text) from None


def read_document(path: Path) -> str:
    """The whole text of a JSON or SGML file, which may be one long line."""
    chunks, room, size = [], most_to_unpack(path), 16 * MAX_LINE_CHARACTERS
    for chunk in iter_chunks(path, size):
        if len(chunk) == size and '"' not in chunk and "<" not in chunk:  # so no text ends in it
            raise UserError(
                f"{path} holds a text longer than {MAX_LINE_CHARACTERS:,} characters. Shorten it."
            )
        if (room := room - sys.getsizeof(chunk)) < 0:
            raise unpacks_too_far(path)
        chunks.append(chunk)
    return "".join(chunks).replace("\n\ufeff", "\n")  # where files were joined


@contextmanager
def _open_text(path: Path | None) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as stream:
        if kind := binary_kind(stream):
            raise UserError(
                f"{name_of(path)} is a table in the {kind} format, not plain text. "
                "Save the column that you need as text, one line per row."
            )
        encoding = _encoding(stream.peek(1024)[:1024])
        # Bad bytes become surrogates, so that the error can name their line.
        errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
        text = io.TextIOWrapper(stream, encoding, errors, newline="\n")
        try:
            yield text
        finally:
            text.detach()


def _encoding(head: bytes) -> str:
    # Without a byte-order mark the first character decides, and it must be ASCII, as a space is.
    skipped = _UP_TO_UTF16_SPACE.match(head) if head.count(0) > max(1, len(head) // 16) else None
    return json.detect_encoding(head[skipped.end() :] if skipped else head)


def _check(piece: str, path: Path | None, first_line: int, text: io.TextIOWrapper) -> None:
    if not (found := _NOT_TEXT.search(piece)):
        return
    number = first_line + piece.count("\n", 0, found.start())
    if "\x00" not in piece:
        raise _undecodable(path, number, text)
    number = first_line + piece.count("\n", 0, piece.index("\x00"))
    raise UserError(
        f"{name_of(path)}, line {number}: holds a NUL character, as binary files do. "
        "If this is text, save it as UTF-8 without NULs (tr -d '\\000' removes them)."
    )


def _undecodable(path: Path | None, number: int, text: io.TextIOWrapper) -> UserError:
    return UserError(
        f"{name_of(path)}, line {number}: not {text.encoding.removesuffix('-sig').upper()} text. "
        "Save the file as UTF-8 (for Western European text: iconv -f cp1252 -t utf-8)."
    )


def _hold(rows: Iterable[tuple[str, ...]], *paths: Path | None) -> list[list[str]]:
    columns: list[list[str]] = [[] for _ in paths]
    room = MAX_HELD_BYTES
    for row in rows:
        for column, line in zip(columns, row, strict=True):
            column.append(line)
            room -= sys.getsizeof(line)
        if room < 0:
            raise UserError(
                f"{', '.join(map(name_of, paths))}: over {MAX_HELD_BYTES // 10**6} MB of text "
                f"to hold in memory, by line {len(columns[0]):,}. Split the input into parts."
            )
    return columns
