import pytest

from ardiff.reporting.findings.ingredients import ingredient_tables
from ardiff.reporting.findings.recipes import recipe_tables
from ardiff.reporting.tables.score_tables import main_tables
from ardiff.results.scores import Teacher
from reporting.planted import Planted

TEACHER = Teacher(model="transformer", outputs=True, weights=True, decoding_seconds=30.0)


def plus(planted, name, steps=3000, teacher=None, timesteps="left-to-right", **options):
    anchor = 2.0 if timesteps == "left-to-right" else None
    function = {"name": timesteps} | ({"anchor": anchor} if anchor else {})
    fields = {"options": {"self_conditioning": True} | options, "timestep_function": function}
    planted.model(name, "ardiff-plus", steps=steps, teacher=teacher, **fields)
    planted.models[name] = planted.models[name].model_copy(update={"anchor": anchor})
    return planted


def verdicts(planted):
    return {row[0].text: row[1].text for table in recipe_tables(planted.study()) for row in table.rows}


@pytest.mark.parametrize(("effect", "verdict"), [(3, "supported"), (0, "inconclusive"), (-3, "contradicted")])
def test_timesteps_are_judged_in_each_recipe_and_only_between_twins(effect, verdict):
    planted = plus(plus(Planted(), "whole"), "uniform", timesteps="uniform")
    plus(planted, "brief", steps=10, timesteps="uniform")
    plus(planted, "undrafted", timesteps="uniform", self_conditioning=False)
    scores = {"whole": 50 + effect, "uniform": 50, "brief": 90, "undrafted": 90, "ardiff": 40, "genie": 20}
    for model, value in scores.items():
        planted.add("timesteps", model, value)
    planted.add("timesteps", "uniform", 90, steps=2)
    assert verdicts(planted) == {
        "Left-to-right timesteps beat uniform ones in the paper's recipe (20 steps, k = 1)": "supported",
        "Left-to-right timesteps beat uniform ones in ardiff-plus (20 steps, k = 1)": verdict,
    }


@pytest.mark.parametrize(("effect", "verdict"), [(3, "supported"), (-3, "contradicted")])
def test_the_goals_take_their_rows_by_cost_and_not_by_score(effect, verdict):
    planted = plus(Planted(), "ardiff-plus")
    planted.add("main", "ardiff-plus", 90, steps=1).add("main", "ardiff-plus", 30 + effect, steps=5, k=2)
    planted.add("main", "ardiff-plus", 45 + effect, steps=5, k=10)
    planted.add("main", "ardiff", 99, k=10).add("main", "ardiff", 30, k=50)
    planted.add("main", "transformer", 99, k=1).add("main", "transformer", 50, k=5)
    planted.add("main", "transformer", 10, k=10, sampler="nucleus")
    assert verdicts(planted) == {
        "ardiff-plus reaches 90% of the Transformer": verdict,
        "ardiff-plus with 10 passes beats the paper's recipe with 1,000": verdict,
    }
    (table,) = recipe_tables(planted.study())
    assert [row[3].value for row in table.rows] == pytest.approx([effect, effect])
    assert "2.0 against 200.0 ms per source" in table.rows[1][2].text


def test_the_papers_experiments_alone_make_no_such_tables():
    study = Planted().every_experiment().study()
    assert [*recipe_tables(study), *ingredient_tables(study)] == []


def test_each_ingredient_is_named_and_measured_against_the_first_model():
    planted = plus(Planted().model("transformer"), "whole", teacher=TEACHER)
    plus(planted, "undrafted", teacher=TEACHER, self_conditioning=False)
    plus(planted, "cold-start", teacher=TEACHER.model_copy(update={"weights": False}))
    plus(planted, "untaught")
    for model, value in {"untaught": 20, "cold-start": 30, "undrafted": 45, "whole": 50}.items():
        planted.add("ingredients", model, value - 2, steps=1).add("ingredients", model, value, steps=4)
    planted.add("ingredients", "whole", 49, steps=4)
    planted.results[-1] = planted.results[-1].model_copy(update={"variant": "noise_temperature=1.0"})
    (table,) = ingredient_tables(planted.study())
    assert table.header[2:6] == ["1 step, k = 1", "Difference", "4 steps, k = 1", "Difference"]
    assert [[cell.text for cell in row[1:6]] for row in table.rows] == [
        ["none", "48.00", "", "50.00", ""],
        ["noise_temperature=1.0", "", "", "49.00", "-1.00"],
        ["self_conditioning: false", "43.00", "-5.00", "45.00", "-5.00"],
        ["teacher's weights: false", "28.00", "-20.00", "30.00", "-20.00"],
        ["teacher: none", "18.00", "-30.00", "20.00", "-30.00"],
    ]


def test_a_students_row_says_so_and_a_note_gives_the_teachers_time():
    planted = plus(Planted().add("main", "transformer", 50), "ardiff-plus", teacher=TEACHER)
    (table,) = main_tables(planted.add("main", "ardiff-plus", 45).study())
    assert [row[0].text for row in table.rows] == ["Transformer", "ardiff-plus + teacher"]
    assert any("1.6 minutes to train and 0.5 minutes to write" in note for note in table.notes)
