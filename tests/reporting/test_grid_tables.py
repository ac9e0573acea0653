"""The table of a grid's validation scores."""

from pathlib import Path

import pytest

from ardiff.reporting.tables.grid_tables import grid_tables
from ardiff.results.grids import Grid, GridPoint, Trial, Validation
from ardiff.results.scores import Results

RUN = Results.read(Path(__file__).parents[2] / "reports/multi30k-systems/scores")


def table_of(values, best):
    """Point i scores 10i and 10i + 2 with its two seeds."""
    points = [
        GridPoint(
            name=str(i),
            settings={"x": value},
            sampler="skip",
            steps=20,
            k=1,
            trials=[Trial(model=f"{i}-{seed}", seed=seed) for seed in (0, 1)],
            validations=[
                Validation(n=9, scores={"bleu": bleu, "chrf": 2 * bleu}, deciding=["bleu"], repeat_rate=1)
                for bleu in (10 * i, 10 * i + 2)
            ],
        )
        for i, value in enumerate(values)
    ]
    model = RUN.models["ardiff"].model_copy(update={"grid": Grid(points=points, best=str(best))})
    return next(grid_tables("data", RUN.model_copy(update={"models": {"ardiff": model}}), "multi30k"))


def test_each_point_has_its_means_and_the_best_is_marked():
    table = table_of([{"name": "a", "b": True}, None], 1)
    assert table.header[:-1] == ["x", "BLEU", "SD", "chrF", "Repeated words, %", "Picked"]
    assert [[cell.text for cell in row[:-1]] for row in table.rows] == [
        ["{name: a, b: true}", "1.00", "1.41", "2.00", "1.00", ""],
        ["null", "11.00", "1.41", "22.00", "1.00", "yes"],
    ]


@pytest.mark.parametrize(
    ("values", "best", "edge"),
    [
        ([0.3, 0.1, 0.2], 0, "largest"),
        ([0.3, 0.1, 0.2], 1, "smallest"),
        ([0.3, 0.1, 0.2], 2, None),
        ([0, 0.1], 0, None),
        ([0.1], 0, None),
        ([None, 1, 2], 0, None),
        ([False, True], 1, None),
        (["a", "b"], 1, None),
    ],
)
def test_a_winner_at_the_edge_is_pointed_out(values, best, edge):
    said = f"The best point lies at the grid's edge: its x is the {edge} value tried."
    assert table_of(values, best).notes == ([f"{said} A wider grid may do better."] if edge else [])
