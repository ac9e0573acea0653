"""Stopping a training run cleanly before its end: at a time limit, or when the system asks."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from torch import distributed

_SECONDS_BETWEEN_MEETINGS, _MOST_STEPS_BETWEEN_MEETINGS = 2, 25


class Pause:
    """Says why training should save and stop, if it should."""

    def __init__(self, deadline: float | None = None) -> None:
        self.deadline = deadline  # in seconds since the epoch
        self._signal: signal.Signals | None = None

    def reason(self) -> str | None:
        if self._signal:
            return f"it was asked to stop ({self._signal.name})"
        return "its time is up" if self.deadline is not None and time.time() >= self.deadline else None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """A cluster sends SIGTERM shortly before it kills a job. A second Ctrl-C does not wait."""

        def note(number: int, frame: FrameType | None) -> None:
            if number == self._signal == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = signal.Signals(number)

        if threading.current_thread() is not threading.main_thread():  # which alone can take signals
            yield
            return
        heard = [n for n in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(n) is not signal.SIG_IGN]
        before = {number: signal.signal(number, note) for number in heard}
        try:
            if distributed.is_initialized():  # or a signal could still kill a slower process
                distributed.barrier()
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class SharedPause:
    """Several processes must stop at the same step. A meeting waits for the cards, so they are few."""

    def __init__(self, own: Pause, processes: int) -> None:
        self.own, self.processes = own, processes
        self._met, self._steps, self._due = time.monotonic(), 0, 1

    def reason(self) -> str | None:
        """Every process calls this once after each step."""
        self._steps += 1
        if self._steps < self._due:
            return None
        said: list[Any] = [None] * self.processes
        distributed.all_gather_object(said, (self.own.reason(), (time.monotonic() - self._met) / self._steps))
        reasons, seconds_per_step = zip(*said, strict=True)
        self._due = min(_MOST_STEPS_BETWEEN_MEETINGS, int(_SECONDS_BETWEEN_MEETINGS / max(seconds_per_step)))
        self._met, self._steps = time.monotonic(), 0
        return next(filter(None, reasons), None)
