"""A long stage as a Slurm job, seen from DVC's host. It waits, and submits another after a pause."""

import getpass
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ardiff.core.errors import Paused, UserError, exit_on_user_error, warn
from ardiff.core.files import hash_values, read_json
from ardiff.pipeline.earlier_trainings import restore_training
from ardiff.pipeline.runtime import BEGAN, Context
from ardiff.pipeline.slurm_task import LONG_STAGES, Task
from ardiff.pipeline.stage_list import is_gone
from ardiff.pipeline.workspace import PLAN, home, read_context, work_folder

_SECONDS_TO_SAVE, _MOST_SECONDS_BETWEEN_QUESTIONS, _MOST_IN_VAIN = 120, 30, 3
_SECONDS_OF_STALE_LISTINGS = 70
_CUT_BY_SLURM = ("TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
_ENDED = (*_CUT_BY_SLURM, "COMPLETED", "CANCELLED", "FAILED", "OUT_OF_MEMORY", "DEADLINE")


class Queued(NamedTuple):
    id: str
    state: str
    key: str
    reason: str


class SlurmStage:
    def __init__(self, stage: str, name: str, context: Context) -> None:
        self.task, self.settings = Task.of(stage, name, context), context.runtime.slurm
        # Slurm's own queue is the record of our jobs, so no kill can fall between a job and its record.
        self.job_name = f"{stage}@{name}.{hash_values(str(Path.cwd()))[:8]}"
        self.folder = work_folder("slurm") / f"{stage}@{name}" / self.task.key
        self.asked_to_stop = False

    def _queue(self) -> list[Queued]:
        """This stage's jobs, with those that have just ended. Not by sacct, which some clusters lack."""
        question = ["squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%k|%R"]
        while (done := _slurm(*question, "--name", self.job_name, "--user", getpass.getuser())).returncode:
            if self.asked_to_stop:
                raise Paused("Slurm does not answer, so any job goes on.")
            warn(f"Slurm does not answer ({done.stderr.strip()}). Asking again.")
            time.sleep(_MOST_SECONDS_BETWEEN_QUESTIONS)
        return [Queued(*line.split("|", 3)) for line in done.stdout.splitlines()]

    def _job(self, job_id: str) -> Any:
        import submitit

        return submitit.SlurmJob(self.folder, job_id)

    def _submit(self) -> str:
        import submitit

        settings, executor = self.settings, submitit.SlurmExecutor(self.folder)
        executor.update_parameters(
            job_name=self.job_name,
            comment=self.task.key,
            partition=settings.partition,
            time=settings.minutes,
            signal_delay_s=min(_SECONDS_TO_SAVE, 15 * settings.minutes),
            nodes=self.task.nodes,
            ntasks_per_node=1,
            cpus_per_task=self.task.cores,
            gres=f"gpu:{settings.gpus}" if settings.gpus else None,
            stderr_to_stdout=True,
            setup=["export SUBMITIT_LOG_LEVEL=WARNING"],
            srun_args=["--kill-on-bad-exit=1", f"--cpus-per-task={self.task.cores}"],
            additional_parameters={"no-requeue": True, **settings.options},
        )
        try:
            job_id = executor.submit(self.task).job_id
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused the job: {str(error).strip()}. Check runtime.slurm.") from None
        print(f"submitted Slurm job {job_id}", flush=True)
        return job_id

    def _follow(self, job_id: str) -> str:
        """Copy the job's output to ours until it has ended, and return its last state."""
        paths, copied, cancelled, shown = self._job(job_id).paths, 0, False, None
        began = asked = time.monotonic()
        while True:
            ending = self.asked_to_stop or paths.result_pickle.exists()
            due = 1 if ending else min(_MOST_SECONDS_BETWEEN_QUESTIONS, (asked - began) / 4)
            state = None
            if time.monotonic() - asked >= due:
                job, asked = next((j for j in self._queue() if j.id == job_id), None), time.monotonic()
                state = job.state if job else "COMPLETED"  # Slurm soon forgets a job that has ended
                if job and state == "PENDING" and job.reason not in (shown, "(None)"):
                    print(f"Slurm job {job_id} waits {(shown := job.reason)}", flush=True)
                if self.asked_to_stop and not cancelled:
                    # A plain cancellation leaves a running job too little time to save.
                    gently = ["--signal=USR2"] * (state == "RUNNING" and paths.stdout.exists())
                    cancelled = not _slurm("scancel", *gently, job_id).returncode
            if state == "COMPLETED":
                _await(paths.result_pickle)
            copied += _copy(paths.stdout, copied)
            if state in _ENDED:
                return state
            time.sleep(0.5)

    def _has_finished(self, job_id: str) -> bool:
        """And its outputs are still those in out/."""
        from submitit.core.utils import FailedJobError

        with suppress(FailedJobError):  # its traceback is in its log
            job = self._job(job_id)
            return job.paths.result_pickle.exists() and job.result() == self.task.outputs() is not None
        return False

    def _saved_work(self) -> set[tuple[Path, int]]:
        files = work_folder(self.task.stage).glob(self.task.saves)
        return {(file, file.stat().st_mtime_ns) for file in files}

    def _take_up(self) -> str | None:
        """The job that an earlier command left at work on this very task. Any other is cancelled."""
        while at_work := [job for job in self._queue() if job.state not in _ENDED]:
            if not (outdated := [job.id for job in at_work if job.key != self.task.key]):
                print(f"found Slurm job {at_work[0].id} again", flush=True)
                return at_work[0].id
            _slurm("scancel", *outdated)
            time.sleep(2)
        return None

    def run(self) -> None:
        job_id, in_vain = self._take_up(), 0
        if not job_id and self.task.stage == "train" and restore_training(self.task.name):
            return
        earlier = (file.name.partition("_")[0] for file in self.folder.glob("*_0_result.pkl"))
        if not job_id and (finished := next(filter(self._has_finished, earlier), None)):
            print(f"Slurm job {finished} has done this already", flush=True)
            return
        while job_id or not self.asked_to_stop:
            was_found, before, job_id = bool(job_id), self._saved_work(), job_id or self._submit()
            state = self._follow(job_id)
            if self._has_finished(job_id):
                return
            if self.asked_to_stop or state == "CANCELLED":
                raise Paused(f"Slurm job {job_id} was stopped.")
            # A job that we found fails if the kill came before submitit had given it its task.
            if state not in ("COMPLETED", *_CUT_BY_SLURM) and not was_found:
                remedy = " Raise `mem` in runtime.slurm.options." * (state == "OUT_OF_MEMORY")
                logs = self.folder.relative_to(home())
                raise UserError(f"Slurm job {job_id} ended as {state}.{remedy} Its logs are in {logs}.")
            in_vain, job_id = 0 if self._saved_work() != before else in_vain + 1, None
            if in_vain == _MOST_IN_VAIN:
                raise UserError(f"{in_vain} Slurm jobs in a row saved nothing. Raise runtime.slurm.minutes.")
        raise Paused("no Slurm job is left running.")


def _slurm(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, start_new_session=True)
    except FileNotFoundError:
        raise UserError(
            f"runtime.executor is slurm, but {command[0]} is not on PATH. Run this on the cluster."
        ) from None


def _await(file: Path) -> None:
    """A network disk may go on saying that a new file is absent."""
    deadline = time.monotonic() + _SECONDS_OF_STALE_LISTINGS
    while file not in file.parent.iterdir() and time.monotonic() < deadline:
        time.sleep(1)


def _copy(log: Path, start: int) -> int:
    if not log.exists():
        return 0
    with log.open("rb") as file:
        file.seek(start)
        count = sys.stdout.buffer.write(file.read())
    sys.stdout.flush()
    return count


def _run_on_slurm(stage: str, name: str, context: Context) -> None:
    os.environ.pop(BEGAN, None)  # the job outlives this command, and is none of its processes
    waiting = SlurmStage(stage, name, context)
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: setattr(waiting, "asked_to_stop", True))
    waiting.run()


def hand_to_slurm(command: list[str]) -> None:
    """If `command` is a long stage's and belongs on Slurm, run it there and exit."""
    match command[-3:]:
        case ["-m", module, name] if (stage := module.removeprefix("stages.")) in LONG_STAGES:
            with exit_on_user_error():
                if (context := read_context()).runtime.executor == "slurm":
                    if is_gone(stage, name):
                        sys.exit()
                    if "grid" not in read_json(PLAN / f"{stage}/{name}.json"):  # or it only copies a trial
                        _run_on_slurm(stage, name, context)
                        sys.exit()
