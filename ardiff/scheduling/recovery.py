"""Taking charge of a folder, whatever an earlier `ardiff repro` left in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ardiff.core.errors import UserError
from ardiff.experiment.repair import is_damaged, repair
from ardiff.pipeline.params import Params
from ardiff.pipeline.workspace import work_folder
from ardiff.scheduling.stage_run import kill_all


@contextmanager
def in_charge(params: Params) -> Iterator[None]:
    folder = work_folder("repro")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError("`ardiff repro` is already running in this folder. Let it finish.") from None
    with held:
        if (running := folder / "running").exists() or is_damaged():
            kill_all()  # orphans would keep DVC busy; their saved work and Slurm jobs are taken up again
            for line in repair(params):
                print(line, flush=True)
        running.touch()
        try:
            yield
        except UserError:
            running.unlink()
            raise
        running.unlink()
