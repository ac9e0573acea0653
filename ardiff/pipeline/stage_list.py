"""`variants.yaml`, from which dvc.yaml takes the stages of further seeds and of grids.

DVC reads that list when it starts, before the plan has brought it up to date. So the plan notes what the
running DVC has wrong. Its stages that are gone then do nothing, and a second DVC runs those that it lacks.
"""

import io
import json
import os
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from ardiff.core.errors import UserError
from ardiff.core.files import read_json, write_json, write_text
from ardiff.pipeline.dvc_commands import dvc
from ardiff.pipeline.workspace import DISTILLED, MODELS, PLAN, POOLS, TRAINING, TRIALS, VARIANTS

_HEADING = (
    "# Written by the plan stage: what `seeds` and `grid` add to params.yaml. Commit it with dvc.lock.\n"
)
_OUTDATED = Path(".dvc/tmp/outdated-variants.json")
SECTIONS = ("models", "students", "trials")
# What DVC, and the stage after it, expect of each stage.
_OUTPUTS = {
    "distil": (DISTILLED, ("tokens.bin", "spans.npy")),
    "train": (TRAINING, ("summary.json", "loss.json", "validation.json")),
    "decode": (POOLS, ("index.json",)),
    "validate": (TRIALS, ("scores.json",)),
}

Listed = dict[str, dict[str, dict[str, str]]]  # by section and name: the data set, and any teacher


def write_list(path: Path, listed: Listed) -> None:
    from ruamel.yaml import YAML  # deferred: the host of a packed job may lack it

    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width, yaml.sort_base_mapping_type_on_output = 1000, False  # type: ignore[assignment]
    yaml.dump({section: listed.get(section, {}) for section in SECTIONS}, text)
    write_text(path, _HEADING + text.getvalue())


def read_list() -> Listed:
    from ruamel.yaml import YAML

    content = YAML(typ="safe", pure=True).load(VARIANTS)
    return {section: content[section] for section in SECTIONS}


def stages_of(names: Iterable[str], listed: Listed) -> list[str]:
    """In an order in which they can run."""
    stages = []
    for name in names:
        kinds = (
            ["distil", "train-student", "decode-student"]
            if name in listed["students"]
            else ["train", "decode"]
        )
        stages += [f"{kind}@{name}" for kind in kinds + ["validate"] * (name in listed["trials"])]
    return stages


def _running_dvc() -> int:
    """The process that began this stage, perhaps through a shell."""
    parent, *others = psutil.Process().parents() or [psutil.Process()]
    is_shell = any(word.startswith("python -m stages.") for word in parent.cmdline())
    return (others[0] if is_shell and others else parent).pid


def update_list(listed: Listed) -> None:
    held = read_list()
    then, now = (each["models"] | each["students"] for each in (held, listed))
    gone = [name for name in then if name not in now]
    for name in gone:  # DVC stops at a missing dependency
        jobs = [f"{code}{stage}/{name}" for stage in _OUTPUTS for code in ("", "code/")]
        for job in (*jobs, f"tokenize/{then[name]['dataset']}"):
            if not (path := PLAN / f"{job}.json").exists():
                write_json(path, None)
    new, moved = (
        [name for name in now if name not in then],
        [name for name in now if then.get(name) != now[name]],
    )
    outdated = {"gone": gone, "new": new, "moved": [name for name in moved if name not in new]}
    write_json(_OUTDATED, outdated | {"dvc": _running_dvc()})
    write_list(VARIANTS, listed)


def _outdated(how: str) -> list[str]:
    """The models that the DVC which runs this stage has wrong in this way."""
    noted: Any = read_json(_OUTDATED) if _OUTDATED.is_file() else {}
    return noted[how] if noted.get(how) and noted["dvc"] == _running_dvc() else []


def _start_again(problem: str) -> UserError:
    _OUTDATED.unlink()
    return UserError(f"{problem}, and DVC had already read its stages. Run the same command again.")


def is_gone(stage: str, name: str) -> bool:
    """If so, the stage has nothing to do but satisfy DVC. Its trained model stays."""
    if name in _outdated("moved"):
        raise _start_again(f"{name} has another data set or teacher now")
    if name not in _outdated("gone"):
        return False
    folder, files = _OUTPUTS[stage]
    for file in files:
        if not (folder / name / file).exists():
            write_json(folder / name / file, {"fingerprint": "gone"})
    if stage == "train":
        (MODELS / name).mkdir(parents=True, exist_ok=True)
    print(f"{name} has left params.yaml, so there is nothing to do")
    return True


def _unfinished(names: list[str]) -> bool:
    stages = stages_of(names, read_list()) if names else []
    return bool(stages and json.loads(dvc("--wait-for-lock", "status", "--json", *stages)))


def finish(names: list[str]) -> None:
    """Run what is left of these models' stages, whose data and teacher must be ready."""
    if not _unfinished(names):
        return
    sys.stdout.flush()
    before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the training, which saves first
    try:
        dvc("--wait-for-lock", "repro", "--single-item", *stages_of(names, read_list()), shown=True)
    finally:
        signal.signal(signal.SIGINT, before)


def finish_new_repeats() -> None:
    """After a model's decoding. Its job names its repeats, so that DVC runs it when they change."""
    if new := _outdated("new"):
        job = read_json(PLAN / f"decode/{os.environ['DVC_STAGE'].partition('@')[2]}.json") or {}
        finish([name for name in job.get("repeats", ()) if name in new])


def refuse_unfinished() -> None:
    if _unfinished(_outdated("new")):
        raise _start_again("params.yaml has new seeds or a new grid")
