"""Which commit of ardiff is running, and whether its code was edited since.

A clone asks git. Every copy of the code (a wheel, an experiment folder, a packed job) carries a manifest of
what it was copied from. Building a wheel imports this file, so it uses only the standard library.
"""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from ardiff.core.files import read_json

PACKAGE = Path(__file__).parents[1]
# A wheel carries the pipeline inside the package; a checkout has it at its root.
PIPELINE = PACKAGE / "_pipeline" if (PACKAGE / "_pipeline").is_dir() else PACKAGE.parent
MANIFEST = Path("ardiff/as-copied.json")
COPIED = ("dvc.yaml", "stages", "ardiff")
NOT_CODE = ("__pycache__", "_pipeline", "ready")  # folders that a copy of the package leaves out


def code_files(package: Path, pipeline: Path) -> dict[str, str]:
    """Each file of the code by its name in an experiment folder, with the id that git gives its content."""
    files = {Path("dvc.yaml"): pipeline / "dvc.yaml"}
    for top, folder in {"stages": pipeline / "stages", "ardiff": package}.items():
        files |= {top / path.relative_to(folder): path for path in sorted(folder.rglob("[!.]*"))}
    ids = {}
    for name, path in files.items():
        if name != MANIFEST and not {*NOT_CODE} & {*name.parts} and path.is_file():
            content = path.read_bytes()
            blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False)
            ids[name.as_posix()] = blob.hexdigest()
    return ids


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=True).stdout


def _source_tree(root: Path) -> tuple[str | None, bool]:
    # Only ardiff's own tree has this file, so the repository of an experiment is never taken for it.
    with suppress(OSError, subprocess.CalledProcessError):
        if not (archived := (root / ".git_archival.txt").read_text("utf-8").strip()).startswith("$"):
            return archived, False
        if (root / ".git").exists():
            changes = git(root, "status", "--porcelain", "--untracked-files=normal", "--", *COPIED)
            return git(root, "rev-parse", "HEAD").strip(), bool(changes)
    return None, False


def running_code() -> dict[str, Any]:
    """Its `commit`, whether it was `edited`, and its `files`: what the manifest of a copy must say."""
    files = code_files(PACKAGE, PIPELINE)
    if not (path := PACKAGE.parent / MANIFEST).is_file():
        commit, edited = _source_tree(PACKAGE.parent)
        return {"commit": commit, "edited": edited, "files": files}
    copied = read_json(path)
    files = copied["files"] | files  # a packed job has only those that it runs
    edited = copied.get("edited", False) or files != copied["files"]
    return {"commit": copied.get("commit"), "edited": edited, "files": files}
