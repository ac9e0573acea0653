"""Finding and mending what a kill or a full disk leaves of DVC's files, which DVC rewrites in place."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML, YAMLError

from ardiff.core.errors import UserError, warn
from ardiff.core.files import hash_files, read_json, write_bytes
from ardiff.models.folder import ModelFolder
from ardiff.pipeline.dvc_commands import LOCK, dvc, stage_name
from ardiff.pipeline.fingerprints import decoding_of, training_of
from ardiff.pipeline.params import Params
from ardiff.pipeline.stage_list import SECTIONS, read_list, write_list
from ardiff.pipeline.workspace import MODELS, POOLS, TRAINING, VARIANTS, work_folder

IN_USE = Path(".dvc/tmp/rwlock")  # which process reads or writes which output
_OFFER = "Run `ardiff check --repair`, which keeps all finished work."


def _parse(text: bytes) -> Any:
    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError):
        return None


def _is_whole(record: Any) -> bool:
    """DVC writes a stage's outputs last, and a file's size after its hash."""
    if not isinstance(record, dict) or not record.keys() <= {"cmd", "deps", "params", "outs"}:
        return False
    outs = record.get("outs", [])
    return (
        "cmd" in record and isinstance(outs, list) and all(isinstance(o, dict) and "size" in o for o in outs)
    )


def _count_outputs(stage: str) -> int:
    definition: Any = {}
    with suppress(AttributeError, KeyError, TypeError, OSError):  # DVC names the mistakes in dvc.yaml
        definition = _parse(Path("dvc.yaml").read_bytes())["stages"][stage.partition("@")[0]]
        definition = definition.get("do", definition)
        return sum(len(definition.get(key, ())) for key in ("outs", "metrics", "plots"))
    return 0


def _read_lock() -> tuple[dict[str, Any], bool]:
    """The whole records of dvc.lock, and whether there is nothing else in it. A cut file often parses."""
    if not LOCK.is_file():
        return {"schema": "2.0", "stages": {}}, True
    text = LOCK.read_bytes()
    content, lines = _parse(text), text[: text.rfind(b"\n") + 1]
    parses = text == lines and isinstance(content, dict) and isinstance(content.get("stages"), dict)
    if not parses:
        content = {"schema": "2.0", "stages": {}}
        for block in re.split(rb"(?m)^(?=  \w)", lines)[1:]:
            content["stages"] |= found if isinstance(found := _parse(block), dict) else {}
    whole = {stage: record for stage, record in content["stages"].items() if _is_whole(record)}
    for last in list(whole)[-1:]:
        if len(whole[last].get("outs", ())) < _count_outputs(str(last)):
            del whole[last]
    return content | {"stages": whole}, parses and whole == content["stages"]


def _dvc_is_running() -> bool:
    for process in psutil.process_iter(["cmdline", "cwd"]):
        is_dvc = any(Path(word).stem == "dvc" for word in (process.info["cmdline"] or [])[:3])
        if is_dvc and process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(Path.cwd()):
            return True
    return False


def _claims_problem() -> str | None:
    """With no DVC running, any claim is stale. DVC drops one only if no process has its number."""
    try:
        claims = json.loads(IN_USE.read_bytes())
        holders = [
            *claims.get("write", {}).values(),
            *(h for hs in claims.get("read", {}).values() for h in hs),
        ]
        stale = any(psutil.pid_exists(holder["pid"]) for holder in holders)
    except FileNotFoundError:
        return None
    except (ValueError, AttributeError, KeyError, TypeError):
        return f"{IN_USE} is {'damaged' if IN_USE.stat().st_size else 'empty'}"
    return f"{IN_USE} holds the claims of a `dvc repro` that has ended" if stale else None


def _list_is_whole() -> bool:
    content = _parse(VARIANTS.read_bytes()) if VARIANTS.is_file() else None
    return isinstance(content, dict) and all(isinstance(content.get(key), dict) for key in SECTIONS)


def _models(params: Params) -> tuple[list[str], list[str]]:
    """All that DVC knows of, and the students among them."""
    students = [*params.students, *(listed := read_list())["students"]]
    return [*params.models, *listed["models"], *students], students


def _finished(params: Params) -> Iterator[str]:
    """The long stages whose outputs were made from the plan and the data that lie in out/."""
    models, students = _models(params)
    for name in models:
        with suppress(OSError, UserError, KeyError):
            ModelFolder.open(MODELS / name)
            if read_json(TRAINING / name / "summary.json")["fingerprint"] == training_of(name).fingerprint:
                yield from [f"distil@{name}"] * (name in students)
                yield stage_name(f"train/{name}", students)
            if read_json(POOLS / name / "index.json")["fingerprint"] == decoding_of(name):
                yield stage_name(f"decode/{name}", students)


def is_damaged() -> bool:
    return bool(_claims_problem()) or not (_read_lock()[1] and _list_is_whole())


def refuse_damage(params: Params) -> None:
    """Name what would stop `dvc repro`, or make it forget finished work."""
    if _dvc_is_running():  # it may be in the middle of either file
        return
    lock, is_whole = _read_lock()
    problems = [problem] if (problem := _claims_problem()) else []
    if not is_whole:
        problems.append(f"{LOCK} is {'half written or damaged' if LOCK.stat().st_size else 'empty'}")
    if not _list_is_whole():
        problems.append(f"{VARIANTS} is missing or damaged")
    if problems:
        raise UserError(f"{' and '.join(problems)}, as happens after a kill or on a full disk. {_OFFER}")
    models, students = _models(params)
    for name in models:
        stage = stage_name(f"train/{name}", students)
        if stage not in lock["stages"] and stage in _finished(params):
            warn(f"{MODELS / name} is trained, but {LOCK} has no record of it. {_OFFER}")


def _write_lock(content: dict[str, Any]) -> None:
    text = io.BytesIO()
    YAML().dump(content, text)
    write_bytes(LOCK, text.getvalue())


def repair(params: Params) -> list[str]:
    """Says what it did. No output is touched, and lost records come from the outputs' fingerprints."""
    if _dvc_is_running():
        raise UserError("DVC is running in this folder. Let it finish, or stop it; then repair.")
    done = []
    if _claims_problem():
        IN_USE.unlink()
        done.append(f"Removed {IN_USE}, which only says what a running DVC is using.")
    if not _list_is_whole():
        write_list(VARIANTS, {})
        done.append(f"Emptied {VARIANTS}, which the plan fills again.")
    lock, is_whole = _read_lock()
    if not is_whole:
        copy = work_folder("repair") / f"{hash_files(LOCK)}-{LOCK}"
        write_bytes(copy, LOCK.read_bytes())
        _write_lock(lock)
        done.append(f"Rewrote {LOCK} with its {len(lock['stages'])} whole records. The old file is {copy}.")
    for record in Path(dvc("cache", "dir").strip(), "runs").glob("*/*/*.tmp"):
        record.unlink()  # half written, and DVC would take it for the newest
    if unrecorded := [stage for stage in _finished(params) if stage not in lock["stages"]]:
        dvc("commit", "--force", *unrecorded)
        done.append(f"Restored the records of {', '.join(unrecorded)}.")
    return done
