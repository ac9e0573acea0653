"""Parquet and Arrow tables as streams of records."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO, Any

import pyarrow
from pyarrow import ipc, parquet

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.cells import Unreadable
from ardiff.reading.records import Records
from ardiff.reading.unpacking import USUAL_RATIO, most_to_unpack, open_bytes, unpacks_too_far

_BATCH = 128
_LARGE_BLOCK = 100_000_000  # bytes that are unpacked at once
_COMPRESSED_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")  # Zstandard, LZ4


def arrow_records(path: Path, kind: str) -> Records:
    """`kind` is Parquet or Arrow."""
    with _on_disk(path) as file:
        try:
            rows = (row for batch in _batches(path, file, kind) for row in _rows(batch))
            for number, row in enumerate(rows, 1):
                yield f"{path}, row {number}", row
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(f"{path} is cut, damaged or not {kind} ({reason}). Copy it again.") from None


def arrow_table(path: Path, kind: str) -> Any:
    """The whole of a table that has rows, and whose records were read without a fault."""
    with _on_disk(path) as file:
        return pyarrow.Table.from_batches(list(_batches(path, file, kind)))


def _batches(path: Path, file: IO[bytes], kind: str) -> Iterator[Any]:
    return _parquet_batches(path, file) if kind == "Parquet" else _arrow_batches(path, file)


@contextmanager
def _on_disk(path: Path) -> Iterator[IO[bytes]]:
    """These formats are read from their end, which a compressed stream cannot seek to."""
    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        if isinstance(stream.raw, io.FileIO):
            yield stream
            return
        file = stack.enter_context(tempfile.TemporaryFile())
        while chunk := stream.read(1 << 20):
            if file.write(chunk) and file.tell() > most_to_unpack(path, _LARGE_BLOCK):
                raise unpacks_too_far(path)
        file.seek(0)
        yield file


def _parquet_batches(path: Path, file: IO[bytes]) -> Iterator[Any]:
    table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    for index in range(table.num_row_groups):
        group, size = table.metadata.row_group(index), _BATCH
        unpacked, most = group.total_byte_size, USUAL_RATIO * path.stat().st_size
        if unpacked > _LARGE_BLOCK and unpacked > min(most, 4 * MAX_LINE_CHARACTERS * group.num_rows):
            raise unpacks_too_far(path)
        if unpacked > max(most, MAX_LINE_CHARACTERS):  # one huge value may stand in every row
            size = 1
        yield from table.iter_batches(size, row_groups=[index], use_threads=False)


def _arrow_batches(path: Path, file: IO[bytes]) -> Iterator[Any]:
    content = mmap(file.fileno(), 0, access=ACCESS_READ)
    # pyarrow does not tell a block's size before it unpacks it, but the size stands before the block.
    starts = (frame.start() for frame in _COMPRESSED_FRAME.finditer(content) if frame.start() % 8 == 0)
    sizes = (int.from_bytes(content[start - 8 : start], "little") for start in starts)
    if sum(size for size in sizes if size < 2**40) > most_to_unpack(path, _LARGE_BLOCK):
        raise unpacks_too_far(path)
    if content[:6] == b"ARROW1":
        reader = ipc.open_file(pyarrow.py_buffer(content))
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = ipc.open_stream(pyarrow.py_buffer(content))
    for batch in batches:
        batch.validate(full=True)  # Arrow has no checksums, and a damaged offset would crash the process
        size = _BATCH if batch.nbytes < max(1, batch.num_rows) * MAX_LINE_CHARACTERS // _BATCH else 1
        yield from (batch.slice(start, size) for start in range(0, batch.num_rows, size))


def _rows(batch: Any) -> Iterator[dict[str, Any]]:
    table = pyarrow.Table.from_batches([batch]).flatten()
    for values in zip(*map(_values, table.columns), strict=True):
        yield dict(zip(table.column_names, values, strict=True))


def _values(column: Any) -> list[Any]:
    try:
        values = column.to_pylist()
    except (OverflowError, ValueError, KeyError, pyarrow.ArrowException) as error:
        if len(column) == 1:
            return [Unreadable(str(error))]
        return [value for row in range(len(column)) for value in _values(column.slice(row, 1))]
    if pyarrow.types.is_map(column.type):
        return [pairs and {str(key): value for key, value in pairs} for pairs in values]
    return values
