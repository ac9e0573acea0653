"""Scores that lie below 0, and that the references have too."""

from matplotlib.figure import Figure

from ardiff.reporting.figures.curves import plot_series
from ardiff.reporting.tables.score_tables import main_tables
from reporting.planted import Planted


def study():
    planted = Planted(protocols=("fluency",), noise=0.1)
    planted.difficulty *= 0
    return planted.add("main", "ardiff", -6).add("main", "transformer", -4).study()


def test_the_references_get_an_unranked_row_and_the_score_nearest_to_0_is_best():
    (table,) = main_tables(study())
    cells = {title: [row[i] for row in table.rows] for i, title in enumerate(table.header)}
    assert [cell.text for cell in cells["Model"]][1:] == ["Transformer", "References"]
    assert [cell.style for cell in cells["Fluency"]] == ["second", "best", ""]
    assert all(cell.interval and not cell.style for cell in cells["Words used again, %"])
    assert not [title for title in table.header if "reference" in title]


def test_a_figure_shows_them():
    axes, planted = Figure().subplots(), study()
    plot_series(axes, planted, [[result] for result in planted.results], lambda result: result.seconds)
    low, high = axes.get_ylim()
    assert low < -6 and -4 < high < 0
