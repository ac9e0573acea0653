"""What this machine can do, and how much memory a piece of work takes."""

import statistics
import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import psutil
import torch

from ardiff.nn.devices import autocast, pick_precision, synchronize

Value = TypeVar("Value")


def timed(work: Callable[[], object], device: torch.device) -> float:
    synchronize(device)
    began = time.perf_counter()
    work()
    synchronize(device)
    return time.perf_counter() - began


class Gemm:
    """The rate of a square matrix product, in the device's default precision.

    A shared machine's speed drifts, so it is sampled between the pieces of the work that it is compared with.
    """

    def __init__(self, device: torch.device, size_on_cpu: int = 2048) -> None:
        size = 8192 if device.type == "cuda" else size_on_cpu
        with autocast(pick_precision("auto", device), device):
            matrix = torch.randn(size, size, device=device)
            self._matrix = matrix @ matrix / size**0.5  # warms up, and takes the precision
        self._product, self._seconds = self._matrix.clone(), list[float]()

    def sample(self, repeats: int = 2) -> None:
        matrix = self._matrix
        self._seconds += [
            timed(lambda: torch.mm(matrix, matrix, out=self._product), matrix.device) for _ in range(repeats)
        ]

    def beside(self, pieces: Iterable[Callable[[], object]]) -> float:
        """The seconds that the pieces take."""
        seconds = 0.0
        self.sample()
        for piece in pieces:
            seconds += timed(piece, self._matrix.device)
            self.sample()
        return seconds

    @property
    def gflops(self) -> float:
        """The median so far."""
        return 2 * len(self._matrix) ** 3 / statistics.median(self._seconds) / 1e9


def with_peak_memory(work: Callable[[], Value], device: torch.device) -> tuple[Value, float]:
    """The work's result and its peak megabytes: of the card, or else of this whole process."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        return work(), torch.cuda.max_memory_allocated(device) / 1e6
    process, done = psutil.Process(), threading.Event()
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        return work(), peak / 1e6
    finally:
        done.set()
