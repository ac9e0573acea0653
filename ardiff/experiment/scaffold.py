"""Making an experiment folder that plain `dvc repro` and `mlflow ui` work in."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ardiff.core.commit import COPIED, MANIFEST, NOT_CODE, PACKAGE, PIPELINE, running_code
from ardiff.core.errors import UserError, warn
from ardiff.core.files import write_bytes, write_json, write_text
from ardiff.core.parts import USER_PACKAGE
from ardiff.formats.experiment_folder import FORMAT as MANIFEST_FORMAT
from ardiff.pipeline.ignore_files import IGNORED, add_ignore_patterns, keep_links_out_of_git
from ardiff.pipeline.stage_list import write_list
from ardiff.pipeline.workspace import INPUTS, LINKS, PARAMS, VARIANTS

_MADE = (PARAMS.name, VARIANTS.name, *COPIED, ".dvc")


def place_inputs(folder: Path, splits: Mapping[str, list[Path]]) -> dict[str, dict[Path, Path]]:
    """For each split, where in the folder each of the user's files is to lie, and where it is now."""
    places: dict[str, dict[Path, Path]] = {}
    for split, paths in splits.items():
        places[split] = {}
        clash = len({path.name for path in paths}) < len(paths)
        for number, path in enumerate(paths, 1):
            if path.resolve().is_relative_to((folder / INPUTS).resolve()):
                place = path.resolve().relative_to(folder.resolve())
            else:
                place = INPUTS / split / (f"{number}-{path.name}" if clash else path.name)
            places[split][place] = path
    return places


def refuse_to_overwrite(folder: Path, inputs: Mapping[Path, Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder.")
    copies = [place for place, path in inputs.items() if (folder / place).resolve() != path.resolve()]
    for name in (*map(Path, _MADE), *copies):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UserError(
                f"{folder / name} already exists, and init overwrites nothing. Name another folder."
            )


def copy_code(folder: Path) -> None:
    """The folder's own copy of the code pins it, and keeps this machine's paths out of dvc.lock."""
    leave_out = shutil.ignore_patterns(*NOT_CODE, MANIFEST.name)
    shutil.copytree(PACKAGE, folder / "ardiff", ignore=leave_out, copy_function=shutil.copyfile)
    shutil.copytree(PIPELINE / "stages", folder / "stages", ignore=leave_out, copy_function=shutil.copyfile)
    shutil.copyfile(PIPELINE / "dvc.yaml", folder / "dvc.yaml")
    write_json(folder / MANIFEST, {"format": MANIFEST_FORMAT, **running_code(), "kept": {}})
    if not (folder / VARIANTS).exists():
        write_list(folder / VARIANTS, {})
    if not (folder / USER_PACKAGE).exists():
        write_bytes(folder / USER_PACKAGE / "README.md", (PIPELINE / USER_PACKAGE / "README.md").read_bytes())


def create(folder: Path, params: str, inputs: Mapping[Path, Path], in_git: bool = False) -> None:
    """`inputs` are copied to their places, and tracked by DVC unless they are small enough to be `in_git`."""
    had_inputs = (folder / INPUTS).exists()
    copy_code(folder)
    write_text(folder / PARAMS, params)
    write_text(folder / ".dvc/config", "[core]\n    analytics = false\n    check_update = false\n")
    add_ignore_patterns(folder)
    keep_links_out_of_git(folder)
    for place, path in inputs.items():
        if not (folder / place).exists():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / place)
    if not (folder / INPUTS).exists():
        write_text(folder / INPUTS / "README.md", "Corpus files and imported models go here.\n")
    _put_under_version_control(folder, bool(inputs) and not (had_inputs or in_git), [*inputs] * in_git)


def _succeeds(folder: Path, *command: str) -> bool:
    return subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0


def _put_under_version_control(folder: Path, track_inputs: bool, further: list[Path]) -> None:
    is_new = False
    if not shutil.which("git"):
        write_text(folder / ".dvc/config.local", "[core]\n    no_scm = true\n")
    elif not _succeeds(folder, "git", "rev-parse") or _succeeds(folder, "git", "check-ignore", "dvc.yaml"):
        is_new = _succeeds(folder, "git", "init")
    ours = [*_MADE, *IGNORED, str(LINKS), USER_PACKAGE, *map(str, further)]
    if track_inputs:  # with DVC, so that the corpus travels by `dvc push` and stays out of git
        if _succeeds(folder, sys.executable, "-m", "dvc", "add", str(INPUTS)):
            ours.append(f"{INPUTS}.dvc")
        else:
            warn(f"`dvc add {INPUTS}` failed. Run it in {folder} before you use `dvc push`.")
    elif (folder / INPUTS / "README.md").exists():
        ours.append(f"{INPUTS}/README.md")
    if is_new and _succeeds(folder, "git", "add", *ours):
        # `dvc exp run` needs a first commit, even where git has no identity yet.
        known = _succeeds(folder, "git", "config", "user.email")
        identity = [] if known else ["-c", "user.name=ardiff init", "-c", "user.email="]
        if not _succeeds(folder, "git", *identity, "commit", "--message", "Start an ardiff experiment"):
            warn(f"the first commit failed. Make one in {folder} before you use `dvc exp run`.")
