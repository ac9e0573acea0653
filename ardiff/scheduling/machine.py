"""What this machine offers, and how it is shared out among stages."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import joblib
import psutil

from ardiff.pipeline.runtime import Runtime

THREADS, CARDS, ALLOCATOR = "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "GLIBC_TUNABLES"


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: float  # in bytes
    free_memory: float
    cards: tuple[str, ...] = ()  # as CUDA names them
    one_device: bool = False  # an accelerator that every stage would use
    threads: int | None = None  # for each process, if the user has chosen

    @classmethod
    def here(cls, runtime: Runtime) -> Self:
        memory, limit = psutil.virtual_memory(), float("inf")
        with suppress(OSError, ValueError):  # a container's own limit, which psutil does not see
            limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        kind, cards = "cpu", []
        if runtime.device != "cpu" and runtime.executor == "local":
            import torch

            from ardiff.nn.devices import pick_device

            kind = pick_device(runtime.device).type
            if kind == "cuda" and ":" not in runtime.device:
                count = torch.cuda.device_count()
                cards = os.environ.get(CARDS, ",".join(map(str, range(count)))).split(",")[:count]
        threads = os.environ.get(THREADS, "")
        return cls(
            cores=joblib.cpu_count(only_physical_cores=True),
            memory=min(memory.total, limit),
            free_memory=min(memory.available, limit),
            cards=tuple(cards),
            one_device=kind != "cpu" and not cards,
            threads=int(threads) or None if threads.isdecimal() else None,
        )

    def most_jobs(self, runtime: Runtime) -> int:
        """The stages that can each have their own cores or cards."""
        if self.one_device or runtime.nodes > 1:
            return 1
        return max(1, (len(self.cards) or self.cores // (self.threads or 1)) // runtime.processes)

    def share(self, slot: int, jobs: int, processes: int) -> dict[str, str]:
        """The environment of a long stage in one of `jobs` slots."""
        shared = {THREADS: str(self.threads or max(1, self.cores // (jobs * processes)))}
        # Huge pages for small tensors too. Torch leaves those to glibc, which reads this only at its start.
        shared[ALLOCATOR] = os.environ.get(ALLOCATOR, "glibc.malloc.hugetlb=1")
        if self.cards:
            first = slot % max(1, len(self.cards) // processes) * processes
            shared[CARDS] = ",".join(self.cards[first : first + processes])
        return shared
