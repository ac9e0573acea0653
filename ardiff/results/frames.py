"""A trajectory as the terminal, Python and the report show it: the text after each step."""

from collections.abc import Sequence
from typing import NamedTuple


class Frame(NamedTuple):
    """A position has the same index in every frame of a trajectory."""

    step: int
    tokens: list[str]  # each with the space before it; "" where a position is blank, and ___ for a mask
    settled: list[float]  # the share of the later frames through which each token stays, so 1 if it is final

    @property
    def text(self) -> str:
        return "".join(self.tokens).strip()


def frames(steps: Sequence[int], tokens: Sequence[list[str]]) -> list[Frame]:
    """Row i of `tokens` is the text after `steps[i]`."""
    made = [Frame(steps[-1], tokens[-1], [1.0] * len(tokens[-1]))]
    stays = [0] * len(tokens[-1])
    for step, row in zip(steps[-2::-1], tokens[-2::-1], strict=True):
        same = (now.strip() == then.strip() for now, then in zip(row, made[-1].tokens, strict=True))
        stays = [(count + 1) * kept for count, kept in zip(stays, same, strict=True)]
        made.append(Frame(step, row, [count / len(made) for count in stays]))
    return made[::-1]
