"""The small files that `dvc metrics show`, `dvc exp show` and `dvc plots show` read."""

from pathlib import Path

from ardiff.core.files import write_json
from ardiff.results.scores import Results

_MOST_COLUMNS = 4  # more would not fit a terminal


def headline(results: Results) -> dict[str, dict[str, float]]:
    """By metric and model: the main score of each first model's last main row, which has the most work."""
    rows = [row for row in results.results if "main" in row.kinds] or results.results
    largest = {row.model: row for row in sorted(rows, key=lambda row: (row.steps or 0, row.k))}
    table: dict[str, dict[str, float]] = {}
    for name in [name for name in results.models if name in largest][:_MOST_COLUMNS]:
        if score := next((each for each in largest[name].scores if each.value is not None), None):
            table.setdefault(score.metric, {})[name] = round(score.value or 0, 2)
    return table


def write_views(results: Results, folder: Path) -> None:
    write_json(folder / "main.json", headline(results))
    models = results.models.items()
    write_json(folder / "loss.json", [{"model": name, **p} for name, model in models for p in model.losses])
    write_json(
        folder / "validation.json",
        [
            {"model": name, "step": point["step"], "valid_bleu": point["valid_bleu"]}
            for name, model in models
            for point in model.curve
        ],
    )
