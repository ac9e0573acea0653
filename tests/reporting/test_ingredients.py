import pytest

from ardiff.reporting.findings.comparisons import comparisons
from ardiff.reporting.findings.ingredients import ingredient_tables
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


def test_the_kind_timesteps_compares_only_twins():
    planted = plus(plus(Planted(), "whole"), "uniform", timesteps="uniform")
    plus(planted, "brief", steps=10, timesteps="uniform")
    plus(planted, "undrafted", timesteps="uniform", self_conditioning=False)
    scores = {"whole": 47, "uniform": 50, "brief": 90, "undrafted": 90, "ardiff": 40, "genie": 20}
    for model, value in scores.items():
        planted.add("timesteps", model, value)
    found = comparisons(planted.add("timesteps", "uniform", 90, steps=2).study())
    assert {name: [each.difference.value for each in verdicts] for name, verdicts in found.items()} == {
        "timesteps of uniform": [pytest.approx(-3)],
        "timesteps of genie": [pytest.approx(20)],
    }


def test_the_papers_experiments_alone_make_no_such_tables():
    study = Planted().every_experiment().study()
    assert [*comparisons(study), *ingredient_tables(study)] == []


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


def test_the_notes_say_which_student_had_which_teacher():
    planted = Planted().model("transformer").model("big", "pretrained", training_seconds=600.0)
    for student, lesson in {
        "quick": TEACHER,
        "slow": TEACHER.model_copy(update={"decoding_seconds": 120.0}),
        "other": TEACHER.model_copy(update={"model": "big", "outputs": False, "decoding_seconds": 0.0}),
    }.items():
        plus(planted, student, teacher=lesson).add("main", student, 40).add("main", student, 42, k=5)
    (table,) = main_tables(planted.study())
    assert [note for note in table.notes if note.startswith("+ teacher")] == [
        "+ teacher: quick and slow learned from transformer, which took 1.6 minutes to train and up to "
        "2.0 minutes to write the training targets. That time is extra.",
        "+ teacher: other learned from big, which took 10.0 minutes to train. That time is extra.",
    ]
