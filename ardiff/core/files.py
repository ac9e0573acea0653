"""Atomic writes, content hashes and versioned JSON."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError, warn


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has filled it without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Wait until no other process works in `folder`. A killed process gives up its hold."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        warn(f"another process is working in {folder}; waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def json_bytes(content: Any) -> bytes:
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json_bytes(content))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore it or make it again.") from None


def check_format(content: Any, newest: int, origin: object) -> None:
    """Refuse stored content whose `format` is missing or newer than this release reads."""
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise UserError(f"{origin} has no format version, so ardiff did not write it. Check the path.")
    if version > newest:
        raise UserError(f"{origin} has format {version}; this ardiff reads up to {newest}. Upgrade ardiff.")


def read_versioned(path: Path, newest: int) -> Any:
    content = read_json(path)
    check_format(content, newest, path)
    return content


def hash_files(*paths: Path) -> str:
    """A digest of the contents of files and folders, wherever they lie."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_dir() or (file != path and (file.name[0] == "." or file.suffix == ".pyc")):
                continue
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def model_files(folder: Path) -> list[Path]:
    """Those that a model folder's settings list. Anything else in it is no part of the model."""
    settings = read_json(folder / "settings.json")
    listed = settings.get("checksums") if isinstance(settings, dict) else None
    names = listed if isinstance(listed, dict) else ("settings.json", "tokenizer.json", "weights.safetensors")
    return sorted(folder / name for name in names)


def hash_model(folder: Path) -> str:
    return hash_files(*model_files(folder))


def hash_values(*values: Any) -> str:
    """A digest of JSON-compatible values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
