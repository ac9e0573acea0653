"""What an experiment folder's old code has trained, and whether the new code would train the same."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ardiff.core.commit import MANIFEST
from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, hash_values, read_json
from ardiff.experiment.edits import Edit
from ardiff.formats.experiment_folder import stages_package
from ardiff.pipeline.dvc_commands import LOCK, dvc, stage_name, stale_stages
from ardiff.pipeline.workspace import DATA, MODELS, PLAN, TOKENS, TRAINING, pairs_folder
from ardiff.results.grids import Grid

# These two run on the folder's own copy of the code, be it the old or the new one.
_FINGERPRINT = """
from PACKAGE.fingerprints import training_of
def answer(name):
    return training_of(name).fingerprint
"""
_OWN_PAIRS = """
import pathlib, tempfile
from ardiff.core.files import hash_files
from PACKAGE import own_tokens
from PACKAGE.workspace import read_plan
from ardiff.training.job import TrainJob
def answer(name):
    job = read_plan(TrainJob, f"train/{name}")
    tokenizer = own_tokens.tokenizer_of(job.dataset, job.start)
    if hasattr(own_tokens, "with_characters"):
        tokenizer = own_tokens.with_characters(tokenizer, job.dataset)
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        own_tokens.write_own_pairs(folder, job.dataset, job.start, tokenizer)
        return hash_files(folder / "tokens.bin", folder / "spans.npy")
"""
_ANSWERS = "import json, sys; print(json.dumps({name: answer(name) for name in sys.argv[1:]}))"
_PAIRS = ("tokens.bin", "spans.npy")
_DIGESTS = (
    "digest",
    "imported_hash",
)  # of files that are unchanged, though a release may hash them otherwise


def _ask_the_folders_code(script: str, names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    package = stages_package(read_json(MANIFEST)["format"])
    command = [sys.executable, "-c", script.replace("PACKAGE", package) + _ANSWERS, *names]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise UserError(f"the training of {', '.join(names)} cannot be examined ({cause}). Mend that first.")
    return json.loads(done.stdout.splitlines()[-1])


def _differences(then: Any, now: Any, key: str = "") -> Iterator[str]:
    """A key that only one release has, or that has become a section, is none."""
    if isinstance(then, dict) and isinstance(now, dict):
        for each in sorted(then.keys() & now.keys() - {*_DIGESTS}):
            yield from _differences(then[each], now[each], each)
    elif then != now and not isinstance(then, dict) and not isinstance(now, dict):
        yield f"its {key} changes from {then} to {now}"


def _jobs() -> dict[str, Any]:
    paths = (path for stage in ("train", "distil") for path in sorted(PLAN.glob(f"{stage}/*.json")))
    jobs = {f"{path.parent.name}/{path.stem}": read_json(path) for path in paths}
    # A job that is gone is empty, and a grid's model only copies a trial.
    return {
        name: job
        for name, job in jobs.items()
        if job and "grid" not in jobs[f"train/{name.partition('/')[2]}"]
    }


def _trainings_of(model: str | None) -> list[str]:
    """A grid's model has those of its trials."""
    if not model:
        return []
    grid = read_json(PLAN / f"train/{model}.json").get("grid")
    return Grid.model_validate(grid).models() if grid else [model]


def _data_files(dataset: str) -> list[Path]:
    return [
        *(TOKENS / dataset / file for file in ("tokenizer.json", *_PAIRS)),
        DATA / dataset / "valid.jsonl",
    ]


def _hash_data(jobs: dict[str, Any]) -> dict[str, str]:
    """For each model that learns from data, a digest of that data as the model reads it."""
    learners = {name: job for name, job in jobs.items() if job["training"]["steps"] and not job["imported"]}
    own = _ask_the_folders_code(_OWN_PAIRS, [name for name, job in learners.items() if job.get("start")])
    return {
        name: own.get(name, "") + hash_files(*_data_files(job["dataset"])[3 * (name in own) :])
        for name, job in learners.items()
    }


class OldWork:
    """Noted before the folder's code is replaced."""

    def __init__(self) -> None:
        self._format = read_json(MANIFEST)["format"] if MANIFEST.is_file() else 0
        self._jobs: dict[str, Any] = {}
        self._stale: list[str] = []
        if LOCK.is_file():
            dvc("repro", "plan")
            self._jobs, self._stale = _jobs(), list(stale_stages())
        self.students = [job.partition("/")[2] for job in self._jobs if job.startswith("distil/")]
        self._code = {job: self._code_of(job) for job in self._jobs}
        trainings = {job[6:]: self._jobs[job] for job in self._jobs if job.startswith("train/")}
        self.trained = [name for name in trainings if self._is_current(f"train/{name}")]
        # With those that may have begun, here or on another host. Teachers come first.
        self.trainings = {
            name: trainings[name]
            for name in sorted(trainings, key=self.students.__contains__)
            if all(file.is_file() for file in _data_files(trainings[name]["dataset"]))
            and (name not in self.students or self._is_current(f"distil/{name}"))
        }
        self._data, self.fingerprints = _hash_data(self.trainings), self._fingerprints()

    def _is_current(self, job: str) -> bool:
        return stage_name(job, self.students) not in self._stale

    def _code_of(self, job: str) -> list[str]:
        return list(read_json(PLAN / f"code/{job}.json")["files"]) if self._format else []

    def _fingerprints(self) -> dict[str, str]:
        found = {name: read_json(TRAINING / name / "summary.json")["fingerprint"] for name in self.trained}
        unfinished = [name for name in self.trainings if name not in found]
        if self._format:
            return found | _ask_the_folders_code(_FINGERPRINT, unfinished)
        for name in unfinished:  # the first release worked them out inside its train stage
            deps = YAML(typ="safe").load(Path("dvc.yaml"))["stages"]["train"]["do"]["deps"]
            job, code = (
                self.trainings[name],
                (Path(dep) for dep in deps if dep.startswith(("ardiff", "stages"))),
            )
            tokenizer, *_, valid = _data_files(job["dataset"])
            pairs = (pairs_folder(name, job["dataset"], job["teacher"]) / file for file in _PAIRS)
            with suppress(FileNotFoundError):
                data = hash_files(
                    tokenizer, *pairs, valid, *[MODELS / str(job["teacher"])] * bool(job["teacher"])
                )
                found[name] = hash_values(name, job, data, hash_files(*code))
        return found

    def objections(self, behind: list[Edit]) -> dict[str, str]:
        """Why each training cannot be kept. The new code must have planned and tokenized."""
        jobs, data = (
            _jobs(),
            _hash_data({name: read_json(PLAN / f"train/{name}.json") for name in self.trainings}),
        )
        found = {name: "its data is not in out/" for name in self.trained if name not in self.trainings}
        for name, job in self.trainings.items():
            own = [each for each in (f"train/{name}", f"distil/{name}") if each in self._jobs]
            ran = [file for each in own for file in self._code[each]]
            reasons = [
                *(
                    f"it was trained with your edit of {edit.name}"
                    for edit in behind
                    if any(Path(edit.name).is_relative_to(file) for file in ran)
                ),
                *(reason for each in own for reason in _differences(self._jobs[each], jobs[each])),
                *["its data is not prepared and tokenized as it was"]
                * (data.get(name) != self._data.get(name)),
                *self._known_faults(job),
            ]
            if any(each in found or each not in self.trained for each in _trainings_of(job["teacher"])):
                reasons.append(f"its teacher {job['teacher']} trains again")
            if reasons:
                found[name] = reasons[0]
        return found

    def _known_faults(self, job: dict[str, Any]) -> Iterator[str]:
        """Those of releases up to 0.3.0 that neither the settings nor the data show."""
        if self._format > 1 or job["imported"]:
            return
        checkpoint = job["architecture"].get("checkpoint") or {}
        if checkpoint.get("source_language") or checkpoint.get("target_language"):
            yield "its checkpoint may have been given its languages wrongly"
        teacher = self._jobs.get(f"train/{job['teacher']}")
        if teacher and teacher["architecture"].get("checkpoint") and job["distillation"]["outputs"]:
            yield f"it learned from {job['teacher']}, whose checkpoint may have been decoded wrongly"
