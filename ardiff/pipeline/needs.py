"""What the long stages need, which the plan tells `ardiff repro`. It is the same on every machine."""

from ardiff.core.settings import Settings


class Need(Settings):
    work: float  # floating-point operations, with more for a network that runs them inefficiently
    memory: float  # bytes for one process on a CPU
    shares: str | None = None  # a cache; stages with the same one take turns, and so fill it only once
    after: list[str] = []  # stages that must come first, though DVC knows of no dependency: a grid's trials


class Needs(Settings):
    """`out/plan/needs.json`"""

    stages: dict[str, Need]  # by DVC's names
