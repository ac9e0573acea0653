"""Bringing an experiment folder's copy of the code up to date, with its edits and trained models kept."""

import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from ruamel.yaml import YAML

from ardiff import __version__
from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, hash_values, read_json, read_versioned
from ardiff.experiment.dvc_commands import LOCK, dvc, stage_name, stale_stages
from ardiff.experiment.edits import Edit, carry_over, find_edits
from ardiff.experiment.fingerprints import training_of
from ardiff.experiment.ignore_files import add_ignore_patterns
from ardiff.experiment.presets import PACKAGE
from ardiff.experiment.scaffold import COPIED, MANIFEST, copied_files, copy_code
from ardiff.experiment.workspace import MODELS, PARAMS, PLAN, hash_pairs, work_folder

_KEPT_STAGES = ("prepare", "tokenize", "train", "distil", "decode")  # the later ones are quick to run again


class _OldCopy:
    """What the folder's present code has made, noted before that code is replaced."""

    def __init__(self) -> None:
        self.has_code_lists = MANIFEST.is_file()
        self.current: list[str] = []  # the jobs whose outputs are up to date
        self.students: list[str] = []
        self.checkpoints: dict[str, Path] = {}
        self.code: dict[str, list[str]] = {}  # by job
        if not LOCK.is_file():
            return
        dvc("repro", "plan")
        stale, self.students = stale_stages(), [path.stem for path in PLAN.glob("distil/*.json")]
        for stage in _KEPT_STAGES:
            for name in sorted(path.stem for path in PLAN.glob(f"{stage}/*.json")):
                job = f"{stage}/{name}"
                self.code[job] = self._code(stage, job)
                self.current += [job] * (stage_name(job, self.students) not in stale)
                if stage == "train":
                    with suppress(FileNotFoundError):  # its data is not there yet
                        self.checkpoints[name] = self._checkpoints(name)

    def _code(self, stage: str, job: str) -> list[str]:
        if self.has_code_lists:
            return list(read_json(PLAN / f"code/{job}.json")["files"])
        deps = YAML(typ="safe").load(Path("dvc.yaml"))["stages"][stage]["do"]["deps"]
        return [dep for dep in deps if dep.startswith(("ardiff", "stages"))]

    def _checkpoints(self, name: str) -> Path:
        if self.has_code_lists:
            return training_of(name).checkpoints
        job, code = read_json(PLAN / f"train/{name}.json"), map(Path, self.code[f"train/{name}"])
        data_hash = hash_pairs(name, job["dataset"], job["teacher"])
        return work_folder("train") / f"{name}-{hash_values(name, job, data_hash, hash_files(*code))}"

    def ran(self, job: str, edits: list[Edit]) -> bool:
        return any(Path(edit.name).is_relative_to(file) for edit in edits for file in self.code[job])


def _swap_code(backup: Path) -> None:
    backup.mkdir()
    (backup / ".dvcignore").write_text("*\n")  # or DVC would take the old dvc.yaml for a second pipeline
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
    with tempfile.TemporaryDirectory() as scratch:
        copy_code(Path(scratch))
        return MANIFEST.is_file() and read_versioned(MANIFEST, 1)["files"] == copied_files(Path(scratch))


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
    add_ignore_patterns(Path())  # first, or a user's file in a model's folder would make it look changed
    edits, old = find_edits(), _OldCopy()
    backup = next(path for number in count(1) if not (path := Path(f"before-upgrade-{number}")).exists())
    try:
        _swap_code(backup)
        left = [edit for edit in edits if not carry_over(edit, backup)]
        dvc("repro", "--force", "plan")
        # Today's code would not repeat what an edit that stays behind has made.
        behind = [edit for edit in left if edit.changes_code]
        kept = [job for job in old.current if not old.ran(job, behind)]
        if kept:
            dvc("commit", "--force", *(stage_name(job, old.students) for job in kept))
    except BaseException:
        _swap_back(backup)
        raise
    for name, folder in old.checkpoints.items():
        if (
            folder.is_dir()
            and not old.ran(f"train/{name}", behind)
            and not training_of(name).checkpoints.exists()
        ):
            folder.rename(training_of(name).checkpoints)
    trained = [job.partition("/")[2] for job in old.current if job.startswith("train/")]
    set_aside = [name for name in trained if f"train/{name}" not in kept]
    for name in set_aside:
        shutil.copytree(MODELS / name, backup / MODELS / name)
    return _summary(backup, edits, left, trained, set_aside)


def _summary(
    backup: Path, edits: list[Edit], left: list[Edit], trained: list[str], set_aside: list[str]
) -> str:
    lines = [f"This folder now has ardiff {__version__}. Its old code is in {backup}/."]
    lines += [f"Your edit of {edit.name} was carried over." for edit in edits if edit not in left]
    lines += [
        f"Your edit of {edit.name} does not fit the new code, so it is only in {backup}/. "
        "Make it a part, or edit again."
        for edit in left
    ]
    if kept := [name for name in trained if name not in set_aside]:
        lines.append(f"These models count as trained, and will not train again: {', '.join(kept)}.")
    if set_aside:
        lines.append(
            f"These models were trained with such an edit: {', '.join(set_aside)}. `dvc repro` would train "
            f"them anew, so they are copied to {backup / MODELS}. "
            "Use them there, with `python -m ardiff generate`."
        )
    return "\n".join([*lines, "`ardiff check` says what `dvc repro` will run."])
