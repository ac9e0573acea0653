"""Telling the stages' files from those that a user puts beside them.

DVC would delete a stage's whole folder before a run, so these folders persist. Each stage removes only
the files that it listed last time, and `.dvcignore` shows DVC only the names that a stage writes.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.files import model_files, read_json, write_bytes, write_json
from ardiff.pipeline.workspace import MODELS, TRAINING

REPORT_FILES = ".files.json"


def _listing(path: Path) -> Any:
    try:
        return read_json(path)
    except (FileNotFoundError, UserError):
        return {}


def files_under(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _remove(folder: Path, files: Iterable[Path]) -> None:
    """With the subfolders that this empties. A listing cannot name anything outside `folder`."""
    for file in sorted({*files} & {*files_under(folder)}):
        file.unlink()
        with suppress(OSError):
            for parent in file.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()


def clear_splits(folder: Path) -> None:
    _remove(
        folder, (folder / f"{split}.jsonl" for split in _listing(folder / "summary.json").get("sizes", ()))
    )


def clear_model(folder: Path) -> None:
    """With any export, which holds the same weights."""
    files = [folder / name for name in ("tokenizer.json", "tables.safetensors", ".export.zip")]
    with suppress(FileNotFoundError, UserError):
        files += model_files(folder)
    _remove(folder, files)


def clear_training(name: str) -> None:
    """The summary goes first and is written last, so it never stands beside another training's model."""
    (TRAINING / name / "summary.json").unlink(missing_ok=True)
    clear_model(MODELS / name)


def clear_pools(folder: Path) -> None:
    index = folder / "index.json"
    _remove(folder, [index, *(folder / f"{pool}.jsonl" for pool in _listing(index).get("seconds", ()))])


def clear_outputs(folder: Path) -> None:
    stems = {folder / stem for stem in _listing(folder / "seconds.json")}
    _remove(folder, (f for f in folder.glob("*/*.txt") if Path(re.sub(r"-k\d+\.txt$", "", str(f))) in stems))


def keep_from_checkout(out: Path) -> None:
    """`dvc checkout` deletes the whole folder of a stage that is gone, unless that was touched since."""
    for listing in ("summary.json", "settings.json", "index.json"):
        for path in out.glob(f"*/*/{listing}"):
            with suppress(OSError):  # a link into a shared cache may be another user's
                path.touch()


def report_files(folder: Path) -> list[Path]:
    return [folder / name for name in _listing(folder / REPORT_FILES).get("files", ())]


def list_report(folder: Path, files: Iterable[Path]) -> None:
    write_json(folder / REPORT_FILES, {"format": 1, "files": [file.as_posix() for file in files]})


def clear_report(folder: Path) -> None:
    _remove(folder, report_files(folder))
    (folder / REPORT_FILES).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def replace_report(folder: Path, written: Path) -> None:
    """Copy the report in `written` to `folder`, in place of the last one."""
    files = [file.relative_to(written) for file in files_under(written)]
    _remove(folder, report_files(folder))
    list_report(folder, files)  # first, so that a kill leaves no file unlisted
    for file in files:
        write_bytes(folder / file, (written / file).read_bytes())
