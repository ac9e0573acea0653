"""A user's edits to an experiment folder's copy of the code, and carrying them over to a newer copy."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from ardiff.core.code import hash_code
from ardiff.core.commit import MANIFEST, code_files
from ardiff.core.errors import UserError, warn
from ardiff.core.files import read_versioned
from ardiff.formats.experiment_folder import FORMAT, moved_files


class Edit(NamedTuple):
    name: str
    is_new: bool  # the user added the file
    original: bytes | None  # None unless the folder's git repository has it
    changes_code: bool  # more than comments and docstrings
    moved_to: str


def _git(*arguments: str | Path) -> bytes | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    return None if done.returncode else done.stdout


def _changes_code(path: Path, original: bytes | None) -> bool:
    if original is None:
        return True
    with tempfile.TemporaryDirectory() as scratch:
        (before := Path(scratch, path.name)).write_bytes(original)
        try:
            return hash_code(before) != hash_code(path)
        except UserError:
            return True


def find_edits() -> list[Edit]:
    if not MANIFEST.is_file():
        warn("this folder has no record of its original code, so edits of that code cannot be found or kept.")
        return []
    manifest, edits = read_versioned(MANIFEST, FORMAT), []
    moved = moved_files(manifest["format"])
    for name, content in code_files(Path("ardiff"), Path()).items():
        if content != (copied := manifest["files"].get(name)):
            original = _git("cat-file", "blob", copied) if copied else None
            moved_to = moved.get(name, name)
            edits.append(Edit(name, copied is None, original, _changes_code(Path(name), original), moved_to))
    return edits


def carry_over(edit: Edit, backup: Path) -> bool:
    """Make the same edit in the new copy, as git would merge it. False if it does not fit there."""
    new, edited = Path(edit.moved_to), backup / edit.name
    if edit.is_new and not new.exists():
        new.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(edited, new)
        return True
    if edit.original is None or not new.is_file():
        return False
    with tempfile.TemporaryDirectory() as scratch:
        (original := Path(scratch, "original")).write_bytes(edit.original)
        if (merged := _git("merge-file", "--stdout", new, original, edited)) is None:
            return False
    new.write_bytes(merged)
    return True
