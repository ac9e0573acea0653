"""The one opener of input files. Compression is told by content, because pipes have no names."""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ardiff.core.errors import UserError

COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".lzma", ".zst", ".zstd", ".zip")
USUAL_RATIO = 20  # real text shrinks less than this when it is compressed

_SIGNATURES = {
    kind: re.compile(pattern, re.DOTALL)
    for kind, pattern in {
        "gzip": rb"\x1f\x8b",
        "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
        "xz": rb"\xfd7zXZ",
        "lzma": rb"\x5d\0\0[^\0].{9}\0|\x5d\0\0\0[^\0]\xff{8}",
        "zstd": rb"\x28\xb5\x2f\xfd",
        "zip": rb"PK(\x03\x04|\x05\x06)",
        "tar": rb".{257}ustar(\x0000|  \0)",
        "7z": rb"7z\xbc\xaf",
        "RAR": rb"Rar!\x1a",
        "LZ4": rb"\x04\x22\x4d\x18",
        "Parquet": rb"PAR1[\0-\x08\x0e-\x1f]",
        "Arrow": rb"ARROW1\0|\xff\xff\xff\xff",
        "Office": rb"\xd0\xcf\x11\xe0",
        "pickle": rb"\x80[\x02-\x05]([\x95\]}(c])",
        "LFS": rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\r?\n",
    }.items()
}
_COMPRESSIONS = ("gzip", "bz2", "xz", "lzma", "zstd", "zip")
_REFUSALS = {
    **{
        kind: f"is packed as {kind}. Unpack it, and name the files that it holds."
        for kind in (*_COMPRESSIONS, "tar", "7z", "RAR", "LZ4")
    },
    "Office": "is an old or encrypted Office file. Export it as CSV, or as .xlsx without a password.",
    "pickle": "is a Python pickle, which is unsafe to load. Save the data as JSON Lines or Parquet.",
    "LFS": "is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.",
}


def name_of(path: Path | None) -> str:
    return "standard input" if path is None else str(path)


def binary_kind(stream: io.BufferedReader) -> str | None:
    """What the first bytes say that a stream holds. It is None for text."""
    head = stream.peek(512)
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def most_to_unpack(path: Path, at_least: int = 32_000_000) -> int:
    """How many bytes may come out of a file that cannot be streamed."""
    return max(at_least, USUAL_RATIO * path.stat().st_size)


def unpacks_too_far(path: Path) -> UserError:
    return UserError(
        f"{path} unpacks to far more than real text of its size would. "
        "Check that it is the right file. If it is, save it as JSON Lines, which is read a line at a time."
    )


def inner_suffix(path: Path) -> str:
    """The suffix of what the file holds: .csv for a.csv.gz, and for an a.zip that holds b.csv."""
    name = path.name
    if path.is_file() and path.suffix.lower() == ".zip":
        with _reporting_damage(path, "zip"), zipfile.ZipFile(path) as bundle:
            name = _only_member(path, bundle)
    inner = PurePosixPath(name.lower())
    return inner.with_suffix("").suffix if inner.suffix in COMPRESSED_SUFFIXES else inner.suffix


@contextmanager
def open_bytes(path: Path | None) -> Iterator[io.BufferedReader]:
    """A file, or standard input for None, unpacked if it is compressed."""
    with ExitStack() as stack:
        stream: Any
        if path is None:
            stream = io.BufferedReader(_standard_input())
            stack.callback(stream.detach)
        elif path.is_dir():
            raise UserError(f"{path} is a folder. Name a file in it.")
        elif not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
        else:
            stream = stack.enter_context(path.open("rb"))
        if (kind := binary_kind(stream)) in _COMPRESSIONS:
            unpacked = stack.enter_context(_unpack(path, stream, kind))
            stream = stack.enter_context(io.BufferedReader(_Unpacked(path, unpacked, kind)))
        if refusal := _REFUSALS.get(binary_kind(stream) or ""):
            raise UserError(f"{name_of(path)} {refusal}")
        yield stream


def _standard_input() -> Any:
    buffer: Any = sys.stdin.buffer
    return buffer if buffer.seekable() or not hasattr(buffer, "raw") else _Arriving(buffer.raw)


class _Arriving(io.RawIOBase):
    """A pipe or a terminal. A read gives what is there, where a buffered one would wait until it was full."""

    def __init__(self, raw: io.RawIOBase) -> None:
        self.raw, self.ended = raw, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = 0 if self.ended else self.raw.readinto(buffer) or 0
        self.ended = not count  # a terminal says so only once
        return count


def _unpack(path: Path | None, stream: IO[bytes], kind: str) -> IO[bytes]:
    from fsspec.compression import compr  # slow to import

    if kind not in compr or (kind == "zip" and not stream.seekable()):
        raise UserError(f"{name_of(path)} {_REFUSALS[kind]}")
    with _reporting_damage(path, kind):
        member = {"filename": _only_member(path, zipfile.ZipFile(stream))} if kind == "zip" else {}
        return compr[kind](stream, mode="rb", **member)


def _only_member(path: Path | None, bundle: zipfile.ZipFile) -> str:
    if {"[Content_Types].xml", "mimetype", "Index/Document.iwa"} & set(bundle.namelist()):
        raise UserError(f"{name_of(path)} is a workbook or a document. Export it as CSV or plain text.")
    # macOS adds hidden files to whatever it zips.
    files = [f for f in bundle.infolist() if not f.is_dir() and not Path(f.filename).name.startswith(".")]
    if len(files) != 1:
        raise UserError(f"{name_of(path)} holds {len(files)} files. Unpack it, and name those to read.")
    # Python unpacks a zip's other methods without a bound on memory.
    if files[0].flag_bits & 1 or files[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{name_of(path)} is a zip file with a password or a rare method. Unpack it first.")
    return files[0].filename


@contextmanager
def _reporting_damage(path: Path | None, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception:  # each codec has its own types
        raise UserError(f"{name_of(path)} is a cut or damaged {kind} file. Copy it again.") from None


class _Unpacked(io.RawIOBase):
    """A codec's stream whose failures name the file."""

    def __init__(self, path: Path | None, stream: Any, kind: str) -> None:
        self.path, self.stream, self.kind = path, stream, kind

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reporting_damage(self.path, self.kind):
            return self.stream.readinto(buffer)
