"""One stage at work: a DVC process, and its log."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from ardiff.core.errors import Paused
from ardiff.pipeline.dvc_commands import dvc_command, dvc_environment
from ardiff.pipeline.runtime import BEGAN
from ardiff.pipeline.workspace import work_folder

Outcome = Literal["finished", "up to date", "paused", "failed"]
_STAGE = "ARDIFF_REPRO_STAGE"
_TAIL = 4096  # bytes
_FROM_DVC = re.compile(
    r"Running stage '|> |(Generating|Updating) lock file|To track the changes|\tgit add |To enable auto"
    r"|\tdvc config core\.autostage|Use `dvc push`|(Stage )?'.*' (didn't change|is cached)|Data and pipelines"
    r"|Verifying .* in |Checking out|Waiting to acquire lock|WARNING: Process '.*' had been killed"
)
_EXITED = re.compile(r"ERROR: failed to reproduce .* exited with (-?\d+)$")
_PROGRESS_BAR = re.compile(r".*\d+%\|.*\| *\d+/\d+ \[")


def _lines(text: bytes) -> list[str]:
    """A progress bar rewrites its line, which makes a new line here."""
    lines = text.decode(errors="replace").splitlines()
    return [line.rstrip() for line in lines if line.strip() and not _FROM_DVC.match(line)]


class StageRun:
    def __init__(self, stage: str, environment: Mapping[str, str], with_earlier_stages: bool = False) -> None:
        self.stage, self.began = stage, time.monotonic()
        self.log = work_folder("logs") / (re.sub(r"[^\w@.-]", "_", stage) + ".log")
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._pausing, self._asked_to_stop = False, list[psutil.Process]()
        # Otherwise DVC finds an earlier stage busy, as other stages are reading its outputs.
        alone = [] if with_earlier_stages else ["--single-item"]
        began = str(psutil.Process().create_time())
        with self.log.open("ab") as log:
            self._start = log.tell()
            self._dvc = subprocess.Popen(
                dvc_command("--wait-for-lock", "repro", *alone, "--", stage),
                env=dvc_environment() | {"PYTHONUNBUFFERED": "1", BEGAN: began, _STAGE: stage, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must not catch DVC halfway through its files. `pause` stops only the stage.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
            )

    def _written(self, most: int | None = None) -> bytes:
        with self.log.open("rb") as log:
            log.seek(max(self._start, log.seek(0, os.SEEK_END) - most) if most else self._start)
            return log.read()

    def progress(self) -> str:
        return ["", *_lines(self._written(_TAIL))][-1]

    def messages(self) -> list[str]:
        lines = _lines(self._written())
        return [line for line in lines if not _PROGRESS_BAR.match(line) and not _EXITED.match(line)]

    def pause(self) -> None:
        """Ask the stage to save and stop. Call it again and again, as DVC may not have started it yet."""
        self._pausing = True
        if not any(map(_is_alive, self._asked_to_stop)):
            self._asked_to_stop = [each for each in started_here(self.stage) if each.pid != self._dvc.pid]
            _signal(self._asked_to_stop, signal.SIGTERM)

    def outcome(self) -> Outcome | None:
        """None while it runs."""
        if self._dvc.poll() is None or any(map(_is_alive, self._asked_to_stop)):
            return None
        if not self._dvc.returncode:
            return "finished" if b"Running stage '" in self._written() else "up to date"
        return "paused" if self._pausing or self._status() == Paused.EXIT_STATUS else "failed"

    def _status(self) -> int:
        """The command's own, which DVC replaces with 255."""
        found = filter(None, map(_EXITED.match, reversed(_lines(self._written(_TAIL)))))
        return next((int(each[1]) for each in found), self._dvc.returncode)

    def cause(self) -> str:
        if self._status() in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return "it was killed, as happens when memory runs out. Try fewer --jobs."
        messages = self.messages()
        errors = [i for i, line in enumerate(messages) if line.startswith(("error: ", "ERROR: ", "paused: "))]
        if errors:
            return "\n".join(messages[errors[0] :]).partition(": ")[2]
        crashed = self._status() < 0 or not messages
        return f"it ended with status {self._status()}." if crashed else messages[-1]


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _signal(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def started_here(stage: str | None = None) -> list[psutil.Process]:
    """What any `ardiff repro` started in this folder. By their environment, as their parents may be dead."""
    found = []
    for process in psutil.process_iter(["cwd"]):
        with suppress(psutil.Error):
            variables = process.environ() if process.info["cwd"] == str(Path.cwd()) else {}
            if BEGAN in variables and stage in (None, variables.get(_STAGE)):
                found.append(process)
    return found


def kill_all() -> None:
    while alive := list(filter(_is_alive, started_here())):
        _signal(alive, signal.SIGKILL)
        time.sleep(0.05)
