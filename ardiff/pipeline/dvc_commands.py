"""Running DVC's command line in the experiment folder."""

import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Container
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.pipeline.workspace import LINKS

LOCK, _DVC_AT_WORK = Path("dvc.lock"), Path(".dvc/tmp/lock")


def dvc_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "dvc", *arguments]


def dvc_environment() -> dict[str, str]:
    """The stages get this Python, whether or not it is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return os.environ | {"PATH": path}


def dvc(*arguments: str, shown: bool = False) -> str:
    """Its output, unless that is `shown`."""
    command, environment = dvc_command(*arguments), dvc_environment()
    done = subprocess.run(
        command, env=environment, capture_output=not shown, encoding="utf-8", stdin=subprocess.DEVNULL
    )
    if done.returncode:
        cause = "; its message is above." if shown else f": {done.stderr.strip()}"
        raise UserError(f"`dvc {' '.join(arguments)}` failed{cause}")
    return done.stdout or ""


def lock_records() -> dict[str, Any]:
    from ruamel.yaml import YAML  # deferred: the host of a packed job may lack it

    if not LOCK.is_file():
        return {}
    _DVC_AT_WORK.parent.mkdir(parents=True, exist_ok=True)
    with _DVC_AT_WORK.open("a+") as held:  # another stage's DVC may be rewriting the file in place
        fcntl.flock(held, fcntl.LOCK_SH)
        text = LOCK.read_bytes()
    return (YAML(typ="safe").load(text) or {}).get("stages", {})


def stale_stages() -> dict[str, list[Any]]:
    """The stages whose own deps or outputs differ from dvc.lock, each with DVC's list of what differs."""
    for link in LINKS.glob("*"):
        if not link.exists():  # DVC would stop at it. Without it the plan runs, and names what is missing.
            link.unlink()
    return json.loads(dvc("status", "--json"))


def stage_name(job: str, students: Container[str]) -> str:
    """The stage of dvc.yaml that does a job such as `train/ardiff`."""
    stage, _, key = job.partition("/")
    return stage + "-student" * (stage in ("train", "decode") and key in students) + f"@{key}" * bool(key)
