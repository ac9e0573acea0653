"""The record of a training run."""

from pathlib import Path
from typing import Self

from ardiff.core.files import read_versioned, write_json
from ardiff.core.settings import Settings
from ardiff.results.grids import Grid
from ardiff.results.provenance import Provenance

FORMAT = 2  # 1 lacks only keys that have defaults


class Point(Settings):
    step: int  # steps done
    metrics: dict[str, float]


class History(Settings):
    step: int = 0
    seconds: float = 0.0
    points: list[Point] = []
    best_step: int | None = None
    samples: list[dict[str, str]] = []  # source, reference and output at the latest validation
    provenance: list[Provenance] = []  # several, if it was resumed with other code or on another machine

    def continued(self, now: Provenance) -> Self:
        earlier = self.provenance or [Provenance()] * bool(self.step)
        return self.model_copy(update={"provenance": earlier if now in earlier else [*earlier, now]})

    def machines(self) -> str:
        """All that spent some of its `seconds`."""
        return "; ".join(dict.fromkeys(each.hardware for each in self.provenance if each.hardware))

    def best(self) -> dict[str, float]:
        return next((point.metrics for point in self.points if point.step == self.best_step), {})

    def validations(self) -> list[Point]:
        return [point for point in self.points if "valid_bleu" in point.metrics]


class TrainingSummary(Settings):
    """`out/training/<model>/summary.json`"""

    format: int = FORMAT
    fingerprint: str  # of the settings, data and code; it also finds the MLflow run
    data_hash: str
    parameters: int
    vocab_size: int
    hardware: str
    processes: int
    micro_batch_size: int | None = None  # as it was in the end
    torch_version: str | None = None  # only recorded, so that another version retrains nothing
    distillation_seconds: float = 0.0  # what a teacher took to write the targets
    distillation_provenance: list[Provenance] = []
    checkpoint_shape: dict[str, int] = {}
    cut_rate: float | None = None  # per cent of validation sources, if the model has its own tokenizer
    cuts: dict[str, int] | None = None  # likewise: the training texts of each side, and those cut
    history: History
    grid: Grid | None = None  # if the model is a copy of the best trial

    def write(self, folder: Path) -> None:
        """With the curves beside it, as DVC plots them."""
        rows = [{"step": point.step, **point.metrics} for point in self.history.points]
        # DVC finds no curve in a file whose rows differ in their keys.
        losses = [{key: row[key] for key in ("step", "loss", "learning_rate")} for row in rows]
        write_json(folder / "loss.json", losses)
        write_json(folder / "validation.json", [row for row in rows if "valid_bleu" in row])
        write_json(folder / "summary.json", self.model_dump())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "summary.json"
        return cls.parse(read_versioned(path, FORMAT), path)
