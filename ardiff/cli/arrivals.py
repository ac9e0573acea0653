"""Input lines in groups, as they arrive: one at a time from a person, and many at a time from a file."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from ardiff.reading.lines import iter_lines

_WAITING, _MOST_LINES, _MOST_CHARACTERS = 256, 4096, 2**24
_PAUSE_SECONDS = 0.005  # a longer silence ends a group


def is_stream(path: Path | None) -> bool:
    """Whether the end of the input may be still to come."""
    return not sys.stdin.seekable() if path is None else path.is_fifo() or path.is_char_device()


def arrivals(path: Path | None) -> Iterator[list[str]]:
    queue: Queue[str | Exception | None] = Queue(_WAITING)  # None follows the last line

    def read() -> None:
        try:
            for line in iter_lines(path):
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        lines: list[str] = []
        characters = 0
        with suppress(Empty):
            while len(lines) < _MOST_LINES and characters < _MOST_CHARACTERS:
                line = queue.get(timeout=_PAUSE_SECONDS if lines else None)
                if isinstance(line, Exception):
                    raise line
                if line is None:
                    yield lines
                    return
                lines.append(line)
                characters += len(line)
        yield lines
