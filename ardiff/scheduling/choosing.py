"""How many stages run at once, and which starts next. Nothing here touches a process."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from ardiff.pipeline.needs import Need
from ardiff.pipeline.runtime import Runtime
from ardiff.scheduling.graph import Graph, chain_lengths
from ardiff.scheduling.machine import Machine

_DVC, _SHORT_STAGE, _WAITING_FOR_SLURM = 0.1e9, 0.7e9, 0.05e9  # bytes


def memory_of(need: Need | None, runtime: Runtime) -> float:
    if not need:
        return _DVC + _SHORT_STAGE
    return _DVC + (_WAITING_FOR_SLURM if runtime.executor == "slurm" else need.memory * runtime.processes)


def default_jobs(graph: Graph, needs: Mapping[str, Need], runtime: Runtime, machine: Machine) -> int:
    """From the whole pipeline and not from what is left of it, since a training's last digits depend on its
    threads. Where one chain is most of the work, that chain gets all the cores."""
    if runtime.executor == "slurm":
        return len(graph)
    most = machine.most_jobs(runtime)
    if machine.cards or machine.threads or not (work := {stage: need.work for stage, need in needs.items()}):
        return most
    side_by_side = round(sum(work.values()) / max(1.0, *chain_lengths(graph, work).values()))
    fitting = int(machine.memory // max(memory_of(need, runtime) for need in needs.values()))
    return max(1, min(most, side_by_side, fitting))


class Queue:
    """The stages that have yet to run. Those after one that fails or pauses never start."""

    def __init__(
        self, graph: Graph, stale: set[str], needs: Mapping[str, Need], runtime: Runtime, memory: float
    ) -> None:
        self.needs, self.runtime, self.memory = needs, runtime, memory
        self._order = TopologicalSorter(graph)
        self._order.prepare()
        self.left: set[str] = set()
        for stage in TopologicalSorter(graph).static_order():
            if stage in stale or graph[stage] & self.left:
                self.left.add(stage)
        self._chains = chain_lengths(graph, {s: need.work for s, need in needs.items() if s in self.left})
        self._ready: list[str] = []
        self._running: set[str] = set()

    def take(self) -> str | None:
        """The ready stage that begins the longest chain, among those that fit beside the running ones."""
        while arrived := self._order.get_ready():
            self._ready += [stage for stage in arrived if stage in self.left]
            self._order.done(*(stage for stage in arrived if stage not in self.left))
        fitting = filter(self._fits, sorted(self._ready))
        if chosen := max(fitting, key=self._chains.__getitem__, default=None):
            self._ready.remove(chosen)
            self._running.add(chosen)
            self.left.remove(chosen)
        return chosen

    def _fits(self, stage: str) -> bool:
        together = [self.needs.get(each) for each in (*self._running, stage)]
        caches = [need.shares for need in together if need and need.shares]
        memory = sum(memory_of(need, self.runtime) for need in together)
        return not self._running or (memory <= self.memory and len(set(caches)) == len(caches))

    def end(self, stage: str, succeeded: bool) -> None:
        self._running.remove(stage)
        if succeeded:
            self._order.done(stage)
