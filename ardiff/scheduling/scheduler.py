"""Running every stage that is ready, until none is left."""

import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import FrameType

from ardiff.core.errors import Paused, UserError
from ardiff.pipeline.dvc_commands import stale_stages
from ardiff.pipeline.needs import Needs
from ardiff.pipeline.params import Params
from ardiff.pipeline.workspace import read_plan
from ardiff.scheduling.choosing import Queue, default_jobs
from ardiff.scheduling.display import Display
from ardiff.scheduling.graph import narrowed, read_graph
from ardiff.scheduling.machine import THREADS, Machine
from ardiff.scheduling.recovery import in_charge
from ardiff.scheduling.stage_run import Outcome, StageRun, kill_all

_TICK = 0.05  # seconds


class Scheduler:
    def __init__(self, params: Params) -> None:
        self.runtime, self.display = params.runtime, Display()
        self.running: dict[int, StageRun] = {}  # by slot
        self.ended: dict[StageRun, Outcome] = {}
        self.long_stages: set[str] = set()
        self.left: set[str] = set()
        self.interruptions = 0

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        self.interruptions += 1

    def run(self, targets: Sequence[str], jobs: int | None) -> None:
        # First and alone, as every stage reads the plan.
        self.running[0] = StageRun("plan", {}, with_earlier_stages=True)
        with ThreadPoolExecutor() as meanwhile:
            looking = meanwhile.submit(Machine.here, self.runtime)
            while self.running:
                self._watch(lambda *_: None)
            if self.stopping or "failed" in self.ended.values():
                return
            machine, reading, stale = looking.result(), meanwhile.submit(read_graph), set(stale_stages())
            graph, needs = reading.result(), read_plan(Needs, "needs").stages
        for waiting, need in needs.items():
            graph[waiting].update(need.after)
        jobs = jobs or default_jobs(graph, needs, self.runtime, machine)
        queue = Queue(narrowed(graph, targets), stale - {"plan"}, needs, self.runtime, machine.free_memory)
        self.long_stages, self.left = set(needs), queue.left
        if self.left & self.long_stages and self.runtime.executor == "local":
            threads = machine.share(0, jobs, self.runtime.processes)[THREADS]
            self.display.say(f"Stages at once: up to {jobs}. Threads for each: {threads}. Logs: .work/logs/")
        while True:
            while len(self.running) < jobs and not self.stopping and (stage := queue.take()):
                slot = min(set(range(jobs)) - set(self.running))
                here = stage in needs and self.runtime.executor == "local"
                share = machine.share(slot, jobs, self.runtime.processes) if here else {}
                self.running[slot] = StageRun(stage, share)
            if not self.running:
                return
            self._watch(queue.end)

    @property
    def stopping(self) -> bool:
        return bool(self.interruptions or (self.runtime.minutes and "paused" in self.ended.values()))

    def _watch(self, on_end: Callable[[str, bool], None]) -> None:
        time.sleep(_TICK)
        for slot, run in list(self.running.items()):
            if self.interruptions:
                run.pause()
            if outcome := run.outcome():
                self.ended[self.running.pop(slot)] = outcome
                self.display.ended(run, outcome, run.stage in self.long_stages)
                on_end(run.stage, outcome in ("finished", "up to date"))
        if self.interruptions > 1:
            kill_all()
            raise KeyboardInterrupt
        note = "Saving and stopping. Press Ctrl-C again to stop at once." * self.interruptions
        self.display.progress(
            self.running.values(), note or f"{len(self.left)} more to come" * bool(self.left)
        )

    def conclude(self) -> None:
        """Raises unless every stage is done."""
        failures = [
            f"{run.stage} failed: {run.cause()}\n  Its log is {run.log}."
            for run, outcome in self.ended.items()
            if outcome == "failed"
        ]
        left = f"Not started: {', '.join(sorted(self.left))}." * bool(self.left)
        if failures:
            raise UserError("\n".join([*failures, left]).strip())
        if paused := [run.stage for run, outcome in self.ended.items() if outcome == "paused"]:
            raise Paused(f"the work of {', '.join(paused)} is saved.")
        if self.interruptions and (self.left or len(self.ended) == 1):
            raise Paused("no stage was cut short.")
        if "finished" not in self.ended.values():
            self.display.say("Everything is up to date.")


def reproduce(params: Params, targets: Sequence[str], jobs: int | None) -> None:
    scheduler = Scheduler(params)
    with in_charge(params), scheduler.display.live:
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, scheduler.interrupt)
        try:
            scheduler.run(targets, jobs)
        except UserError:
            if not scheduler.interruptions:  # Ctrl-C also ends a question to DVC
                raise
    scheduler.conclude()
