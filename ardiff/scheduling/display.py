"""What the user sees: a line for each running stage, and one as each ends."""

import time
from collections.abc import Collection
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ardiff.core.errors import Paused
from ardiff.scheduling.stage_run import Outcome, StageRun

_SECONDS_IN_TERMINAL, _SECONDS_IN_FILE = 0.5, 60  # between two showings of the progress
_STYLES = {"finished": "green", "paused": "yellow", "failed": "red"}


def _plain(line: str) -> str:
    """A log holds users' text, which must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def _elapsed(run: StageRun) -> timedelta:
    return timedelta(seconds=round(time.monotonic() - run.began))


class Display:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self.live = Live(console=self._console, auto_refresh=False, transient=True)
        self._shown = time.monotonic()

    def say(self, line: str, style: str = "") -> None:
        self._console.print(Text(_plain(line), style), soft_wrap=True)

    def progress(self, runs: Collection[StageRun], footer: str) -> None:
        in_place = self._console.is_interactive
        if time.monotonic() - self._shown < (_SECONDS_IN_TERMINAL if in_place else _SECONDS_IN_FILE):
            return
        self._shown = time.monotonic()
        width = max((len(run.stage) for run in runs), default=0)
        lines = [f"{run.stage:{width}}  {_elapsed(run)}  {run.progress()}" for run in runs]
        if in_place:
            lines += [footer] * bool(footer)
            texts = (Text(_plain(line), no_wrap=True, overflow="ellipsis") for line in lines)
            self.live.update(Group(*texts), refresh=True)
        else:
            for line in lines:
                self.say(line)

    def ended(self, run: StageRun, outcome: Outcome, is_long: bool) -> None:
        """With all that a short stage said, and a long one's warnings."""
        if outcome == "up to date":
            return
        self._shown = 0 if self._console.is_interactive else self._shown
        self.say(f"{run.stage} {outcome} after {_elapsed(run)}", _STYLES[outcome])
        for line in run.messages():
            if line.startswith(("warning: ", "paused: ")) or (outcome == "finished" and not is_long):
                self.say(f"  {line.removesuffix(Paused.ADVICE)}")
