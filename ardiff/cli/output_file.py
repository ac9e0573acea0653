"""The file that `generate --output` writes: lines, or the input's rows with an output column."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.files import atomic
from ardiff.reading.inputs import Inputs
from ardiff.reading.table_writing import SUFFIXES, table_bytes
from ardiff.reading.unpacking import COMPRESSED_SUFFIXES, inner_suffix

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".xml", ".tmx", ".xlf", ".xliff", ".sgm", ".sgml")
# A file of these kinds holds nothing but its rows, so it loses nothing when they are written back.
_REWRITABLE = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather")


class OutputFile:
    def __init__(self, path: Path, input: Path | None, templates: Path | None, pools: bool) -> None:
        """Refuses a file that cannot be written, or not without a loss."""
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not an ordinary file. Name one, or leave out --output to print.")
        packing = path.suffix.lower()
        self._path, self._compression = path, _COMPRESSIONS.get(packing)
        self._suffix = (
            packing if packing in COMPRESSED_SUFFIXES and not self._compression else inner_suffix(path)
        )
        if self._suffix in (*_UNWRITTEN, *COMPRESSED_SUFFIXES):
            raise UserError(f"{path}: {self._suffix} files are not written. Use .txt, {', '.join(SUFFIXES)}.")
        if pools and self._suffix in set(SUFFIXES) - {".jsonl", ".ndjson"}:
            raise UserError(f"{path}: --pool writes JSON Lines. Name a .jsonl file.")
        self._is_table = self._suffix in SUFFIXES and not pools
        rewritable = input is not None and self._is_table and self._suffix in _REWRITABLE
        if self._is(templates) or (self._is(input or Path("/dev/stdin")) and not rewritable):
            raise UserError(
                f"{path} is also read, and writing it would lose what it holds. Name another file."
            )

    def write(self, inputs: Inputs, outputs: Iterable[str]) -> None:
        """`outputs` are drawn only after a rehearsal with blank ones, so that no mistake wastes them."""
        path = self._path.resolve()  # a link stays a link
        with atomic(path) as scratch:
            scratch.touch()
            if path.exists():
                shutil.copymode(path, scratch)
            self._fill(scratch, inputs, [""] * len(inputs.sources))
            self._fill(scratch, inputs, list(outputs))

    def _is(self, other: Path | None) -> bool:
        return other is not None and other.exists() and self._path.exists() and self._path.samefile(other)

    def _fill(self, scratch: Path, inputs: Inputs, outputs: Sequence[str]) -> None:
        from fsspec.compression import compr  # slow to import

        if self._is_table:
            content = table_bytes(inputs, outputs, self._suffix, self._path)
        else:
            content = "".join(f"{line}\n" for line in outputs).encode()
        with scratch.open("wb") as file, compr[self._compression](file, mode="wb") as packed:
            packed.write(content)
