"""How the terminal and the page lay out the frames of a trajectory, and shade their tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from ardiff.core.text import one_line
from ardiff.results.frames import Frame

SHADES = {"noise": "changes next", "draft": "changes later", "final": "settled"}  # with their legend


class Shaded(NamedTuple):
    """A token, between the spaces that keep its place."""

    before: str
    token: str
    after: str
    shade: str


def shaded(frames: Sequence[Frame]) -> list[list[Shaded]]:
    """A position is as wide as the widest token that it will yet hold.

    So a text never jumps to and fro, but shrinks into its last frame, which has no spare room.
    """
    widths, lines = [0] * len(frames[-1].tokens), []
    for frame in reversed(frames):
        line: list[Shaded] = []
        for position, (text, settled) in enumerate(zip(frame.tokens, frame.settled, strict=True)):
            text = one_line(text if line else text.lstrip()).replace("\t", " ")
            widths[position] = max(widths[position], cell_len(text))
            if widths[position] or text:  # an accent has no width
                token, spare = text.lstrip(), " " * (widths[position] - cell_len(text))
                shade = "final" if settled == 1 else "draft" if settled else "noise"
                line.append(Shaded(text.removesuffix(token), token, spare, shade))
        lines.append(line)
    return lines[::-1]
