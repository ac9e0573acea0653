"""`generate --watch`: each text emerging, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ardiff.core.text import one_line
from ardiff.reporting.layout.shading import SHADES, Shaded, shaded
from ardiff.results.frames import Frame

_STYLES = {"noise": "dim", "draft": "yellow", "final": "bold cyan"}  # they differ without colour too
_SECONDS, _LONGEST_PAUSE = 6.0, 0.8  # for a whole text, and for one frame


def watching(
    sources: Sequence[str], trajectories: Iterable[list[Frame]], answer_follows: bool
) -> Iterator[str]:
    """Show each trajectory, and then yield its text. Where the `answer_follows`, it replaces the picture."""
    console = Console(stderr=True, highlight=False)
    for frames, source in zip(trajectories, sources, strict=True):
        if not (sys.stderr.isatty() and console.is_interactive):
            _list(one_line(source), frames)
        elif frames[-1].tokens:
            _play(console, one_line(source), frames, answer_follows)
        yield frames[-1].text


def _list(source: str, frames: list[Frame]) -> None:
    print(f"source: {source}", file=sys.stderr)
    for frame in frames:
        print(f"{_progress(frame, frames)}: {frame.text}", file=sys.stderr)


def _progress(frame: Frame, frames: list[Frame]) -> str:
    total = frames[-1].step
    return f"step {frame.step:{len(str(total))}} of {total}"


def _play(console: Console, source: str, frames: list[Frame], transient: bool) -> None:
    heading = Text(source, "italic", no_wrap=True, overflow="ellipsis")
    legend = Text("  ").join(Text(meaning, _STYLES[shade]) for shade, meaning in SHADES.items())
    lines = [_text(line) for line in shaded(frames)]
    with Live(console=console, auto_refresh=False, transient=transient, redirect_stdout=False) as live:
        for frame, line in zip(frames, lines, strict=True):
            status = Text.assemble(_progress(frame, frames), "   ", legend, no_wrap=True, overflow="ellipsis")
            live.update(Group(heading, status, line), refresh=True)
            time.sleep(_LONGEST_PAUSE if frame is frames[-1] else min(_SECONDS / len(frames), _LONGEST_PAUSE))


def _text(line: list[Shaded]) -> Text:
    return Text.assemble(
        *(part for before, token, after, shade in line for part in (before, (token, _STYLES[shade]), after))
    )
