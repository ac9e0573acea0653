"""A grid's scores on validation data, and the point that they picked."""

from pathlib import Path
from statistics import fmean
from typing import Any

from ardiff.core.files import read_json
from ardiff.core.settings import Settings

BY_POINT = "by_point"  # in a job that is planned before its model's best point is known: that job for each


class Validation(Settings):
    n: int  # sources
    scores: dict[str, float]  # by metric
    deciding: list[str]  # the metrics whose mean picks the best
    repeat_rate: float  # per cent of words that equal the word before

    @property
    def quality(self) -> float:
        return fmean(self.scores[metric] for metric in self.deciding)


class Trial(Settings):
    model: str  # its name in out/models
    seed: int
    run_id: str = ""  # of its validation, as the next is of its training
    training_run_id: str = ""


class GridPoint(Settings):
    name: str
    settings: dict[str, Any]  # by dotted key
    sampler: str  # with the next two, how it decoded the validation data
    steps: int | None
    k: int
    trials: list[Trial]
    validations: list[Validation] = []  # one for each trial

    @property
    def quality(self) -> float:
        return fmean(each.quality for each in self.validations)


class Grid(Settings):
    points: list[GridPoint]
    digest: str = ""  # of the trials' settings and code
    best: str = ""  # a point's name

    def trial(self, point: str, seed: int) -> str:
        return next(
            t.model for each in self.points if each.name == point for t in each.trials if t.seed == seed
        )

    def models(self) -> list[str]:
        """Its trials."""
        return list(dict.fromkeys(trial.model for point in self.points for trial in point.trials))


def grid_in(training: Path) -> dict[str, Any]:
    """As a model's folder in out/training has it, or nothing."""
    summary = training / "summary.json"
    return (read_json(summary).get("grid") if summary.is_file() else None) or {}
