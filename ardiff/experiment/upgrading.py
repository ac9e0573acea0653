"""Bringing an experiment folder's copy of the code up to date, with its edits and trained models kept."""

import re
import shutil
from itertools import count
from pathlib import Path

from ardiff import __version__
from ardiff.core.commit import COPIED, MANIFEST, PACKAGE, running_code
from ardiff.core.errors import UserError
from ardiff.core.files import read_json, read_versioned, write_json
from ardiff.experiment.edits import Edit, carry_over, find_edits
from ardiff.experiment.old_work import OldWork
from ardiff.experiment.scaffold import copy_code
from ardiff.formats.experiment_folder import FORMAT
from ardiff.pipeline.dvc_commands import LOCK, dvc, stage_name
from ardiff.pipeline.fingerprints import checkpoints_of, training_of
from ardiff.pipeline.ignore_files import add_ignore_patterns
from ardiff.pipeline.own_files import REPORT_FILES, list_report
from ardiff.pipeline.workspace import MODELS, PARAMS, PLAN, preview_folder


def _swap_code(backup: Path) -> None:
    backup.mkdir()
    (backup / ".dvcignore").write_text("*\n")  # or DVC would take the old dvc.yaml for a second pipeline
    (backup / ".gitignore").write_text("/out/\n")
    for name in COPIED:
        Path(name).rename(backup / name)
    for path in filter(Path.is_file, (LOCK, PARAMS)):
        shutil.copyfile(path, backup / path.name)
    copy_code(Path())


def _swap_back(backup: Path) -> None:
    for name in COPIED:
        if (backup / name).exists():
            shutil.rmtree(name, ignore_errors=True)
            (backup / name).replace(name)
    if (backup / LOCK).is_file():
        (backup / LOCK).replace(LOCK)
    shutil.rmtree(backup)


def _is_up_to_date() -> bool:
    return MANIFEST.is_file() and read_versioned(MANIFEST, FORMAT)["files"] == running_code()["files"]


def _keep(old: OldWork, names: list[str]) -> None:
    """A kept training goes by its old fingerprint, as do its checkpoints, MLflow run and packed job."""
    kept = {
        training_of(name).fingerprint: old.fingerprints[name] for name in names if name in old.fingerprints
    }
    write_json(MANIFEST, read_json(MANIFEST) | {"kept": kept})
    jobs = [f"distil/{name}" for name in names if name in old.students]
    jobs += [f"train/{name}" for name in names if name in old.trained]
    dvc("commit", "--force", "plan", *(stage_name(job, old.students) for job in jobs))


def _list_old_report(folder: Path) -> None:
    """Earlier releases kept no list of a report's files, but its README links to each table and figure."""
    if (folder / REPORT_FILES).exists() or not (folder / "README.md").is_file():
        return
    linked = re.findall(
        r"\(((?:tables|figures)/[^)]+)\)", (folder / "README.md").read_text("utf-8", "replace")
    )
    tables = (Path(name).with_suffix(".md") for name in linked if name.endswith(".tex"))
    outputs = (file.relative_to(folder) for file in folder.glob("outputs/*.txt.gz"))
    list_report(folder, [*map(Path, ("index.html", "README.md", "results.csv", *linked)), *tables, *outputs])


def upgrade() -> str:
    """Returns what to tell the user. If anything fails, the folder gets its old code back."""
    if not all(Path(name).exists() for name in (PARAMS.name, *COPIED)):
        raise UserError("this is not an experiment folder. Go to one that `ardiff init` made.")
    if Path("ardiff").samefile(PACKAGE):
        raise UserError(
            "this folder's own code is running, so it has nothing newer to take. Run an installed `ardiff`."
        )
    if _is_up_to_date():
        return f"This folder has ardiff {__version__} already."
    # First, or a user's file would make a model look changed. They suit the old code too, so they stay.
    add_ignore_patterns(Path())
    edits, old = find_edits(), OldWork()
    backup = next(path for number in count(1) if not (path := Path(f"before-upgrade-{number}")).exists())
    try:
        _swap_code(backup)
        left = [edit for edit in edits if not carry_over(edit, backup)]
        datasets = sorted({job["dataset"] for job in old.trainings.values()})
        dvc("repro", "plan", *(f"tokenize@{dataset}" for dataset in datasets), shown=True)
        # Today's code would not repeat what an edit that stays behind has made.
        objections = old.objections([edit for edit in left if edit.changes_code])
        for name in objections.keys() & old.trained:
            shutil.copytree(MODELS / name, backup / MODELS / name)
        _keep(old, [name for name in old.trainings if name not in objections])
    except BaseException:
        _swap_back(backup)
        raise
    preset = read_json(PLAN / "context.json")["preset"]
    for folder in (Path("reports", preset), preview_folder(preset)):
        _list_old_report(folder)
    return _summary(backup, edits, left, old, objections)


def _summary(
    backup: Path, edits: list[Edit], left: list[Edit], old: OldWork, objections: dict[str, str]
) -> str:
    lines = [f"This folder now has ardiff {__version__}. Its old code is in {backup}/."]
    lines += [f"Your edit of {edit.name} was carried over." for edit in edits if edit not in left]
    lines += [
        f"Your edit of {edit.name} does not fit the new code, so it is only in {backup}/. "
        "Make it a part, or edit again."
        for edit in left
    ]
    if kept := [name for name in old.trained if name not in objections]:
        lines.append(f"These models count as trained, and will not train again: {', '.join(kept)}.")
    begun = [name for name, each in old.fingerprints.items() if checkpoints_of(name, each).is_dir()]
    lines += [
        f"{name} will train anew, as {why}."
        for name, why in objections.items()
        if name in (*old.trained, *begun)
    ]
    if objections.keys() & old.trained:
        lines.append(
            f"The models that will be replaced are copied to {backup / MODELS}. "
            f"In {backup}/, `python -m ardiff generate` still runs them with their own code."
        )
    return "\n".join([*lines, "`ardiff check` says what `dvc repro` will run."])
