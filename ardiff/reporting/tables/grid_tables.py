"""Each grid's scores on validation data, with the point that they picked."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

from ardiff.reporting.analysis.names import (
    describe_decoding,
    file_names,
    listed,
    metric_label,
    quality_label,
    settings_label,
)
from ardiff.reporting.layout.document import Cell, Table, number, runs, whole_run
from ardiff.results.grids import Grid, GridPoint
from ardiff.results.scores import Results


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) + "}"
    return "null" if value is None else settings_label({"": value}).removeprefix(": ")


def edges(grid: Grid) -> list[str]:
    """The settings whose best value has no tried value beyond it. Nothing is sought below 0."""
    best, found = next(point for point in grid.points if point.name == grid.best), []
    for key, value in best.settings.items():
        tried = [point.settings[key] for point in grid.points if _is_number(point.settings[key])]
        if _is_number(value) and min(tried) < max(tried):
            found += [f"{key} is the largest value tried"] * (value == max(tried))
            found += [f"{key} is the smallest value tried"] * (value == min(tried) != 0)
    return found


def _decoding(point: GridPoint) -> str:
    return describe_decoding([point.sampler], point.steps, point.k)


def _row(grid: Grid, point: GridPoint, others: list[str]) -> dict[str, Cell]:
    found, chosen = point.validations, point.name == grid.best
    row = {key: Cell(_shown(v), v if _is_number(v) else None) for key, v in point.settings.items()}
    if len({*map(_decoding, grid.points)}) > 1:
        row["Decoding"] = Cell(_decoding(point))
    row[quality_label(found[0].deciding)] = replace(
        number(point.quality, ".2f"), style="best" if chosen else ""
    )
    if found[1:]:
        row["SD"] = number(stdev(each.quality for each in found), ".2f")
    for metric in others:
        row[metric_label(metric)] = number(fmean(each.scores[metric] for each in found), ".2f")
    return row | {
        "Repeated words, %": number(fmean(each.repeat_rate for each in found), ".2f"),
        "Picked": Cell("yes" * chosen),
        "Runs": runs(*(trial.run_id for trial in point.trials)),
    }


def _grid_table(file: str, model: str, grid: Grid) -> Table:
    first, every = grid.points[0].validations[0], [each for p in grid.points for each in p.validations]
    others = [m for m in first.scores if [m] != first.deciding and all(m in each.scores for each in every)]
    rows = [_row(grid, point, others) for point in grid.points]
    seeds = len(grid.points[0].trials)
    caption = f"Scores on {first.n:,} validation sources"
    caption += f" ({_decoding(grid.points[0])})" * ("Decoding" not in rows[0])
    caption += f", as means over {seeds} training seeds." if seeds > 1 else ", from one training seed."
    caption += f" The highest {quality_label(first.deciding)} wins, and other tables show only the winner."
    notes = []
    if at_edge := edges(grid):
        notes.append(
            f"The best point lies at the grid's edge: its {listed(at_edge)}. A wider grid may do better."
        )
    return Table(
        file, f"The grid of {model}", caption, list(rows[0]), [[*row.values()] for row in rows], notes
    )


def grid_tables(name: str, run: Results, key: str) -> Iterator[Table]:
    """Those of the models of data set `key`, and then one of all their trials."""
    grids = {model: each.grid for model, each in run.models.items() if each.grid and each.dataset == key}
    rows = []
    for model, file in file_names(grids).items():
        yield _grid_table(f"{name}-grid-{file}", model, grids[model])
        for point in grids[model].points:
            settings = Cell(_shown(point.settings)[1:-1])
            rows += [
                [
                    Cell(trial.model),
                    settings,
                    number(each.quality, ".2f"),
                    whole_run(run.experiment_id, trial.run_id),
                ]
                for trial, each in zip(point.trials, point.validations, strict=True)
            ]
    caption = "Each trial is a model in out/models, and its outputs on validation data are in out/trials."
    header = ["Trial", "Point", "Validation score", "Run id"]
    yield Table(f"{name}-trials", "Every trial of a grid", caption, header, rows, folded=True)
