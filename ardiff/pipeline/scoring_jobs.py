"""The configurations to rerank and score, as the plan hands them on."""

from typing import Self

from ardiff.core.settings import Settings
from ardiff.decoding.job import PoolJob
from ardiff.mbr.settings import MbrSettings
from ardiff.metrics.settings import ScoringSettings
from ardiff.pipeline.workspace import best_point
from ardiff.results.scores import Kind, Noise


class Picking(Settings):
    """A pool, and who picks its winners."""

    model: str
    pool: PoolJob
    reranker: str | None = None  # without one, MBR or the sampler's own order
    point: str | None = None  # of the model's grid; this holds only if that point proves best

    def holds(self) -> bool:
        return self.point is None or self.point == best_point(self.model)

    @property
    def variant(self) -> str | None:
        return (
            ",".join(filter(None, [self.pool.variant, self.reranker and f"reranker={self.reranker}"])) or None
        )

    @property
    def stem(self) -> str:
        return f"{self.model}/{self.pool.model_copy(update={'variant': self.variant}).name}"

    def row(self, k: int) -> str:
        return f"{self.stem}-k{k}"


class Cell(Picking):
    """One row of the results: the first k candidates of a pool."""

    k: int
    kinds: list[Kind]
    sampler_label: str
    all_steps: bool  # no timestep is skipped

    @property
    def name(self) -> str:
        return self.row(self.k)


class Selection(Picking):
    ks: list[int]
    mbr: MbrSettings


class RerankJob(Settings):
    selections: list[Selection]


class ValidateJob(Settings):
    dataset: str
    pools: dict[str, PoolJob]  # by point
    mbr: MbrSettings
    scoring: ScoringSettings


class ModelFacts(Settings):
    """What the results say of a model, beyond its training job."""

    label: str
    unused_network_keys: list[str]
    repeats: str | None
    seen: bool | None = None
    noise: Noise = Noise()


class Outside(Settings):
    """An outside system's outputs for one split."""

    name: str
    dataset: str
    split: str
    file: str
    digest: str


class ScoreJob(Settings):
    preset: str
    cells: list[Cell]
    corpora: dict[str, str]  # by data set, as are the next two
    scoring: dict[str, ScoringSettings]
    mbr: dict[str, MbrSettings]
    models: dict[str, ModelFacts]
    outside: list[Outside] = []
    comparisons: dict[str, list[str]] = {}  # as in `Results`
    points: dict[str, dict[str, ModelFacts]] = {}  # by a grid's model and point, in place of `models`

    def decided(self) -> Self:
        """With only the best point of each grid."""
        cells = [cell for cell in self.cells if cell.holds()]
        best = {name: each[best_point(name)] for name, each in self.points.items() if name in self.models}
        lost = {cell.name for cell in self.cells} - {cell.name for cell in cells}
        comparisons = {
            key: [row for row in rows if row not in lost] for key, rows in self.comparisons.items()
        }
        return self.model_copy(
            update={"cells": cells, "models": self.models | best, "comparisons": comparisons}
        )
