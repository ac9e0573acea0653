"""One model's job as one file for a host without DVC, MLflow or a network, and taking its result back."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from ardiff.core import commit
from ardiff.core.errors import UserError, suggest, warn
from ardiff.core.files import atomic, check_format, hash_files, hash_values, read_json
from ardiff.experiment import packed_main
from ardiff.experiment.packed_main import LIBRARIES, MANIFEST
from ardiff.models.folder import ModelFolder
from ardiff.pipeline.checks import input_files
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.dvc_commands import dvc, stage_name
from ardiff.pipeline.fingerprints import decoding_of, training_of
from ardiff.pipeline.own_files import clear_pools, clear_training, files_under
from ardiff.pipeline.params import Params
from ardiff.pipeline.variants import Variants
from ardiff.pipeline.workspace import (
    DATA,
    INPUTS,
    MARK,
    MODELS,
    PARAMS,
    PLAN,
    POOLS,
    TOKENS,
    TRAINING,
    hash_splits,
    home,
    pairs_folder,
    read_plan,
    scored_splits,
)
from ardiff.tracking.scores import training_run
from ardiff.tracking.tracker import Tracker
from ardiff.training.checkpoint_files import newest_first
from ardiff.training.history import TrainingSummary
from ardiff.training.job import TrainJob

FORMAT = 1
THIS_PYTHON = "{}.{}".format(*sys.version_info)
# What a host that is set up for torch and transformers usually lacks.
_CARRIED = ("pydantic", "pydantic-core", "annotated-types", "typing-inspection", "typing-extensions")
_CARRIED_FOR_ROUGE = ("rouge-score", "nltk", "absl-py", "six", "joblib", "click", "langcodes")


def _current_job(name: str) -> tuple[TrainJob, Params]:
    """With everything that its training reads brought up to date."""
    params = (variants := Variants(Params.read(PARAMS))).params
    if not (entry := (params.models | params.students).get(name)):
        raise UserError(
            f"{PARAMS} has no model '{name}'. {suggest(name, [*params.models, *params.students])}"
        )
    if entry.imported:
        raise UserError(f"{name} is imported, so it has no training to pack. Name another model.")
    if points := variants.points.get(name):
        raise UserError(
            f"{name} is the best of a grid, so it has no training of its own. "
            f"Pack its trials, such as {points[0].trials[entry.seed]}. `ardiff check` lists them."
        )
    if MARK in name:
        dvc("repro", "plan", shown=True)  # only then does DVC know of its stages
    dvc("repro", f"distil@{name}" if name in params.students else f"tokenize@{entry.dataset}", shown=True)
    return read_plan(TrainJob, f"train/{name}"), params


def _library_files(name: str, python: str, machine: str) -> Iterator[tuple[str, bytes]]:
    """From this environment, unless it is compiled for another Python or processor than the host's."""
    try:
        library = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise UserError(f"{name} is not installed here, so it cannot be carried. Install it first.") from None
    is_pure = "Root-Is-Purelib: true" in (library.read_text("WHEEL") or "")
    if is_pure or (python, f"linux-{machine}") == (THIS_PYTHON, sysconfig.get_platform()):
        files = (file for file in library.files or () if ".." not in file.parts and file.suffix != ".pyc")
        yield from ((file.as_posix(), file.read_binary()) for file in files)
        return
    with tempfile.TemporaryDirectory() as scratch:
        platforms = [f"--platform=manylinux{tag}_{machine}" for tag in ("_2_28", "_2_17", "2014")]
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={python}", *platforms]
        command = [sys.executable, "-m", "pip", "download", *options, "--dest", scratch]
        done = subprocess.run([*command, f"{name}=={library.version}"], capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise UserError(
                f"pip could not fetch {name} for Python {python} on {machine} ({cause}). Check both."
            )
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            yield from ((member, wheel.read(member)) for member in wheel.namelist())


def _inputs(name: str, job: TrainJob) -> list[Path]:
    jobs = [f"{stage}/{name}" for stage in ("train", "decode")]
    code = {file for each in jobs for file in read_plan(CodeList, f"code/{each}").files}
    folders = [TOKENS / job.dataset, pairs_folder(name, job.dataset, job.teacher)]
    folders += [MODELS / job.teacher] if job.teacher else []
    origin = job.start and (job.start.folder or (job.start.checkpoint and job.start.checkpoint.name))
    if origin and (not Path(origin).is_dir() or Path(origin).is_absolute() or ".." in Path(origin).parts):
        raise UserError(
            f"{name} starts from {origin}, which a job without a network could not reach. "
            f"Put its files in a folder under {INPUTS}/, and name that folder in {PARAMS}."
        )
    folders += [Path(origin)] if origin else []
    paths = [
        *map(Path, sorted({"ardiff/__init__.py", *code})),
        *(PLAN / f"{file}.json" for file in ("context", *jobs, *(f"code/{each}" for each in jobs))),
        *scored_splits(job.dataset),
        *([DATA / job.dataset / "train.jsonl"] if job.start else []),
        *(file for folder in folders for file in input_files(folder)),
        *newest_first(training_of(name).checkpoints)[:1],
    ]
    return list(dict.fromkeys(paths))


def pack(name: str, destination: Path, python: str, machine: str, carried: list[str]) -> None:
    if destination.exists() and not _is_ours(destination):
        raise UserError(f"{destination} is in the way, and is not a packed job. Name another file.")
    job, _ = _current_job(name)
    inputs = _inputs(name, job)
    libraries = dict.fromkeys([*_CARRIED, *(_CARRIED_FOR_ROUGE if job.rouge else ()), *carried])
    code = (read_json(commit.MANIFEST) if commit.MANIFEST.is_file() else {}) | commit.running_code()
    manifest = {
        "format": FORMAT,
        "model": name,
        "fingerprint": training_of(name).fingerprint,
        "python": python,
        "contents": [
            hash_files(*inputs),
            hash_values(code),
            machine,
            *libraries,
        ],  # a host extracts the job again if these change
    }
    with (
        atomic(destination) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest))
        archive.writestr(commit.MANIFEST.as_posix(), json.dumps(code))
        archive.write(packed_main.__file__, "__main__.py")
        for path in inputs:
            archive.write(path)
        for library in libraries:
            for member, content in _library_files(library, python, machine):
                archive.writestr(f"{LIBRARIES}/{member}", content)


def _is_ours(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _extract_result(files: list[Path], folder: Path) -> dict[str, Any]:
    whole = io.BytesIO(b"".join(file.read_bytes() for file in sorted(files)))
    try:
        with zipfile.ZipFile(whole) as archive:
            manifest, is_job = json.loads(archive.read(MANIFEST)), "__main__.py" in archive.namelist()
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError):
        raise UserError(f"{files[0]} is not a whole result of a packed job. Name all of its parts.") from None
    check_format(manifest, FORMAT, files[0])
    if is_job:
        raise UserError(
            f"{files[0]} is the job itself. Run it with `python {files[0]}`, and unpack its result."
        )
    return manifest


def _move_in(folder: Path, path: Path) -> None:
    """Each file is replaced and not written into, as it may be a link into DVC's cache."""
    for file in files_under(folder / path):
        with atomic(file.relative_to(folder)) as copy:
            shutil.copyfile(file, copy)


def unpack(files: list[Path]) -> str:
    """Put a result where the stages would have, and tell DVC and MLflow. Returns what to tell the user."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        manifest = _extract_result(files, folder)
        name = manifest["model"]
        (job, params), training = _current_job(name), training_of(name)
        if manifest["fingerprint"] != training.fingerprint:
            raise UserError(
                f"the settings, data or code of {name} have changed since it was packed, so this result is "
                "not its training. Pack it again, or undo that change."
            )
        if checkpoints := newest_first(folder / training.checkpoints):
            training.checkpoints.mkdir(parents=True, exist_ok=True)
            with atomic(training.checkpoints / checkpoints[0].name) as copy:
                shutil.copyfile(checkpoints[0], copy)
            return (
                f"{name} is not finished. `dvc repro`, or a new `ardiff pack`, goes on from its checkpoint."
            )
        ModelFolder.open(folder / MODELS / name)
        stages = ["train"]
        clear_training(name)
        for path in (MODELS, TRAINING):
            _move_in(folder, path / name)
        if manifest.get("decoding") == decoding_of(name):
            clear_pools(POOLS / name)
            _move_in(folder, POOLS / name)
            stages.append("decode")
        elif "decoding" in manifest:
            warn(
                f"the experiments or code of {name} have changed since it was packed, so it is decoded again."
            )
    dvc("commit", "--force", *(stage_name(f"{stage}/{name}", params.students) for stage in stages))
    for model, points in Variants(Params.read(PARAMS)).points.items():
        if any(name in point.trials.values() for point in points):
            (TRAINING / model / "summary.json").unlink(missing_ok=True)  # so that DVC has it pick again
    tracker, summary = Tracker(home(), params.preset), TrainingSummary.read(TRAINING / name)
    training_run(tracker, name, job, summary, hash_splits(job.dataset))
    done = "trained and decoded" if stages[1:] else "trained"
    return f"{name} is {done}, and its curves are in MLflow. `dvc repro` does the rest."
