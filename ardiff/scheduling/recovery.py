"""Taking charge of a folder, whatever an earlier `ardiff repro` left in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from ardiff.core.errors import UserError
from ardiff.experiment.repair import is_damaged, repair
from ardiff.pipeline.params import Params
from ardiff.pipeline.runtime import BEGAN
from ardiff.pipeline.workspace import work_folder
from ardiff.scheduling.stage_run import kill_with_descendants


def _end_orphans() -> None:
    """They would keep DVC busy. Their saved work and their Slurm jobs are taken up again."""
    for process in psutil.process_iter(["cwd"]):
        with suppress(psutil.Error):
            if process.info["cwd"] == str(Path.cwd()) and BEGAN in process.environ():
                kill_with_descendants(process.pid)


@contextmanager
def in_charge(params: Params) -> Iterator[None]:
    folder = work_folder("repro")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError("`ardiff repro` is already running in this folder. Let it finish.") from None
    with held:
        if (was_killed := (running := folder / "running").exists()) or is_damaged():
            if was_killed:
                _end_orphans()
            for line in repair(params):
                print(line, flush=True)
        running.touch()
        try:
            yield
        except UserError:
            running.unlink()
            raise
        running.unlink()
