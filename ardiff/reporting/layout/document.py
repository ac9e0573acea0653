"""The report's content, free of any format. All text here is plain; each format escapes it for itself."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from ardiff.reporting.analysis.names import amount
from ardiff.results.frames import Frame

MLFLOW_UI = "http://127.0.0.1:5000"  # where a plain `mlflow ui` listens

Style = Literal["", "best", "second", "run", "whole run", "repeat", "gain", "loss"]


@dataclass(frozen=True)
class Cell:
    """`text` is shown; the CSV holds `value` where there is one. A "repeat" of the cell above is blank."""

    text: str = ""
    value: float | None = None
    interval: tuple[float, float] | None = None
    style: Style = ""
    link: str = ""

    @property
    def shown(self) -> str:
        if self.style == "run":
            return " ".join(run_id[:8] for run_id in self.text.split())
        return "" if self.style == "repeat" else self.text

    @property
    def links(self) -> list[tuple[str, str]]:
        """Texts and their addresses. A short run id leads to the cell that gives it whole."""
        if self.style == "run":
            return [(run_id[:8], f"#{_anchor(run_id)}") for run_id in self.text.split()]
        return [(self.text, self.link)] if self.link else []

    @property
    def anchor(self) -> str:
        return _anchor(self.text) if self.style == "whole run" else ""

    @property
    def bounds(self) -> str:
        return "[{:z.2f}, {:z.2f}]".format(*self.interval) if self.interval else ""


def _anchor(run_id: str) -> str:
    return f"run-{quote(run_id, safe='')}"


def amount_cell(count: int | None) -> Cell:
    return Cell() if count is None else Cell(amount(count), count)


def number(value: float | None, form: str = ",") -> Cell:
    return Cell() if value is None else Cell(format(value, form), value)


def runs(*run_ids: str) -> Cell:
    return Cell(" ".join(dict.fromkeys(run_ids)), style="run")


def whole_run(experiment_id: str, run_id: str) -> Cell:
    address = f"{MLFLOW_UI}/#/experiments/{quote(experiment_id, safe='')}/runs/{quote(run_id, safe='')}"
    return Cell(run_id, style="whole run", link=address) if run_id else Cell()


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    quoted: list[list[Cell]] = field(default_factory=list)  # the paper's rows, set apart below ours
    prose: dict[int, float] = field(default_factory=dict)  # columns that wrap, and their share of a line
    folded: bool = False  # for look-up, so closed at first
    terms: list[str] = field(default_factory=list)  # explanations, which only the pages show

    @property
    def wide(self) -> bool:
        """Whether intervals must go under their scores for the table to fit a page."""
        return any(sum(cell.interval is not None for cell in row) > 4 for row in self.rows)

    @property
    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, *self.quoted, strict=True)
        return [any(cell.value is not None for cell in column) for column in columns]


@dataclass(frozen=True)
class Slider:
    """The steps by which several models answer one source."""

    source: str
    reference: str
    trajectories: list[tuple[str, list[Frame]]]  # each with its model's label

    @property
    def steps(self) -> list[int]:
        return sorted({frame.step for _, frames in self.trajectories for frame in frames})


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes
    run_ids: list[str]
    slider: Slider | None = None  # which only index.html can show


@dataclass(frozen=True)
class Command:
    purpose: str
    line: str  # for a shell


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str]
    blocks: list[Table | Figure]
    command: Command | None = None  # with which it ends
