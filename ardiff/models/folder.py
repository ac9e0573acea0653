"""A model folder: JSON settings, safetensors weights and tables, the tokenizer, and any user code.

A model that is built on a pretrained checkpoint has that one's tokenizer and settings in `checkpoint/`.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from ardiff.core.errors import UserError
from ardiff.core.files import hash_values, read_versioned, write_bytes, write_json
from ardiff.core.parts import USER_PACKAGE
from ardiff.core.settings import Settings
from ardiff.formats.model_folder import FORMAT, from_format_1
from ardiff.models.architecture import Architecture

FILES = SETTINGS, WEIGHTS, TOKENIZER = "settings.json", "weights.safetensors", "tokenizer.json"
TABLES, CHECKPOINT = "tables.safetensors", "checkpoint"


class _Checksums(Settings):
    checksums: dict[str, str]


def write_folder(folder: Path, architecture: Architecture, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_bytes(folder / name, content)
    settings = architecture.model_dump()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    # Last, so that a folder with settings is whole.
    write_json(
        folder / SETTINGS,
        {"format": FORMAT, **settings, "checksums": {SETTINGS: hash_values(settings), **checksums}},
    )


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    architecture: Architecture
    checksums: dict[str, str] | None  # None in format 1
    anchor: float | None = None  # format 1 kept it apart from the timestep function

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the settings, and refuse a folder in which any file is not the one that was saved."""
        needed = (SETTINGS, WEIGHTS) if (path / CHECKPOINT).is_dir() else FILES
        if missing := [name for name in needed if not (path / name).is_file()]:
            raise UserError(f"{path} is not a model folder: it has no {missing[0]}. Try out/models/<name>.")
        for name in needed:  # their libraries would report a file that may not be read as something else
            (path / name).open("rb").close()
        origin = path / SETTINGS
        settings: dict[str, Any] = read_versioned(origin, FORMAT)
        if settings.pop("format") == 1:
            try:
                settings, anchor = from_format_1(settings)
            except (ValueError, TypeError, KeyError):
                raise UserError(f"{origin}: its family or recipe is damaged. Copy the model again.") from None
            return cls(path, Architecture.parse(settings, origin), None, anchor)
        checksums = _Checksums.parse({"checksums": settings.pop("checksums", None)}, origin).checksums
        folder = cls(path, Architecture.parse(settings, origin), checksums)
        if checksums.get(SETTINGS) != hash_values(settings) or not checksums.keys() >= set(needed):
            raise UserError(f"{origin} has changed since the model was saved. Copy the model again.")
        for name in checksums.keys() - {SETTINGS}:
            folder._verify(name, checksums[name])
        for file in (path / USER_PACKAGE).rglob("[!.]*") if folder.code else ():
            if file.is_file() and file.relative_to(path).as_posix() not in checksums:
                raise UserError(
                    f"{file} was not saved with the model, but could run with its code. Remove it."
                )
        return folder

    def _verify(self, name: str, checksum: str) -> None:
        file, parts = self.path / name, PurePosixPath(name).parts
        if name not in (*FILES, TABLES) and (
            parts[:1] not in [(USER_PACKAGE,), (CHECKPOINT,)] or ".." in parts
        ):
            raise UserError(
                f"{self.path / SETTINGS} lists {name!r}, which no model has. Copy the model again."
            )
        if not file.is_file():
            raise UserError(f"{file} is missing. Copy the whole model folder.")
        with file.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != checksum:
                raise UserError(
                    f"{file} fails its checksum: it is damaged, or it belongs to another model. "
                    "Copy the whole model folder again."
                )

    @property
    def code(self) -> list[str]:
        """The user's files that decoding runs."""
        return [name for name in self.checksums or () if name.startswith(f"{USER_PACKAGE}/")]
