"""Taking known files out of a tar or zip archive."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from ardiff.core.errors import UserError
from ardiff.core.files import atomic

MAX_MEMBER_BYTES = 2**30


def unpack(archive: Path, names: Collection[str], folder: Path) -> None:
    """Write the regular files called `names`, wherever they lie in the archive, straight into `folder`.

    No path or link in the archive is ever followed, so nothing can be written anywhere else.
    """
    missing = set(names)
    try:
        for member, size, content in _members(archive):
            name = PurePosixPath(member).name
            if name not in missing:
                continue
            if size > MAX_MEMBER_BYTES:
                raise UserError(f"{archive}: {name} is far larger than the published file. Get it again.")
            with atomic(folder / name) as scratch:
                scratch.write_bytes(content.read())
            missing.remove(name)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is cut or damaged ({error}). Get it again.") from None
    if missing:
        raise UserError(f"{archive} lacks {', '.join(sorted(missing))}. Get the published archive.")


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as bundle:
            for entry in bundle.infolist():
                with bundle.open(entry) as content:
                    yield entry.filename, entry.file_size, content
        return
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, member.size, file
        while stream.read(1 << 20):  # gzip verifies its checksum only at the very end
            pass
