"""What `seeds` and `grid` stand for."""

import re
from pathlib import Path

import pytest

from ardiff.core.errors import UserError
from ardiff.core.files import write_json
from ardiff.decoding.job import DecodeJob
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.scoring_jobs import ScoreJob
from ardiff.pipeline.variants import Variants
from ardiff.pipeline.workspace import PLAN, TRAINING, read_plan
from ardiff.training.job import TrainJob

PARAMS = """
preset: mine
datasets:
  toy:
    corpus: {name: grammar}
    tokenizer: {source_length: 32, target_length: 16}
    network: {width: 64, heads: 4, timesteps: 50}
models:
  a: {dataset: toy, training: {steps: 7}, A}
  b: {dataset: toy, family: transformer, B}
students:
  pupil: {dataset: toy, family: ardiff-plus, teacher: b, PUPIL}
experiments:
  few: {kind: steps, models: [a], steps: [2]}
  main: {models: ["*"], steps: [5, 9], k: [3, 1], sources: 11}
"""
RATES = "grid: {training.learning_rate: [1.0e-3, 3.0e-3]}"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(a="", b="", pupil="", more=""):
    text = PARAMS.replace("A}", f"{a}}}").replace("B}", f"{b}}}").replace("PUPIL", pupil)
    Path("params.yaml").write_text(text.replace("students:", f"{more}\nstudents:"))
    return Params.read(Path("params.yaml"))


def test_seeds_are_repeats_that_leave_the_model_itself_alone():
    plain, seeded = Plan(read("seed: 4")), Plan(read("seed: 4, seeds: 3", pupil="seeds: 2"))
    assert seeded.listed() == {
        "models": {"a+seed=5": {"dataset": "toy"}, "a+seed=6": {"dataset": "toy"}},
        "students": {"pupil+seed=1": {"dataset": "toy", "teacher": "b"}},
        "trials": {},
    }
    assert seeded.training["a"] == plain.training["a"]
    assert seeded.training["a+seed=6"] == plain.training["a"].model_copy(update={"seed": 6})
    facts = seeded.jobs()["score"].settings.models
    assert (facts["a+seed=6"].repeats, facts["pupil+seed=1"].repeats) == ("a", "pupil")
    assert list(seeded.pools["a+seed=5"]) == ["test-skip-steps5-n11", "test-skip-steps9-n11"]


@pytest.mark.parametrize(
    ("grid", "names"),
    [
        ("training.learning_rate: [1.0e-3, 1e-5]", ["learning_rate=0_001", "learning_rate=1e-05"]),
        ("training: {learning_rate: [2.0]}", ["learning_rate=2"]),
        ("training.steps: [5], anchor: [1, 1.5]", ["anchor=1+steps=5", "anchor=1_5+steps=5"]),
        (
            "training.steps: [5], training.validation.steps: [2]",
            ["training-steps=5+training-validation-steps=2"],
        ),
        ("family: [genie, {name: ardiff, canvas: fitted}]", ["family=genie", "family=ardiff-canvas-fitted"]),
        ("training.compile: [true], training.clip_norm: [null]", ["clip_norm=none+compile=true"]),
        ("decoding.round_every_step: [true, false]", ["trial"]),
    ],
)
def test_a_trial_is_named_by_its_settings(grid, names):
    assert Variants(read(f"grid: {{{grid}}}")).trials == {f"a+{name}+seed=0" for name in names}


def test_any_value_gives_a_short_safe_and_distinct_name():
    values = [
        "/home/me/x",
        "/home/you/x",
        "a b; $(rm)",
        "a_b____rm_",
        "é",
        "è",
        "x" * 300,
        "x" * 301,
        "=+",
        "",
    ]
    trials = Variants(read(f"grid: {{checkpoint.name: [x], checkpoint.prompt: {values}}}")).trials
    assert len(trials) == len(values)
    assert all(re.fullmatch(r"[\w=+-]{1,80}", name, re.ASCII) and "home" not in name for name in trials)


def test_a_grid_is_a_product_whose_decoding_settings_share_a_training():
    grid = "family.canvas: [full, fitted], training.batch_size: [8, 16], "
    grid += "decoding.round_every_step: [true, false]"
    plan = Plan(read(f"seeds: 2, grid: {{{grid}}}", more="  again: {dataset: toy, repeats: a, seed: 9}"))
    trials = [plan.training[name] for name in plan.listed()["trials"]]
    found = [
        (job.architecture.family.settings["canvas"], job.training.batch_size, job.seed) for job in trials
    ]
    assert found == [(c, size, seed) for c in ("full", "fitted") for size in (8, 16) for seed in (0, 9, 1)]
    assert {job.training.steps for job in trials} == {7} and len(plan.grids["again"].points) == 8
    # As in the first row of the main experiment, and never on test data.
    pools = plan.pools["a+canvas=fitted+batch_size=8+seed=9"].values()
    assert [
        (p.split, p.sources, p.request.steps, p.k, p.request.settings["round_every_step"]) for p in pools
    ] == [
        ("valid", 11, 5, 3, True),
        ("valid", 11, 5, 3, False),
    ]


def test_widening_a_grid_changes_no_job_of_its_earlier_trials():
    before = Plan(read(RATES)).files()
    after = Plan(read("seeds: 2, " + RATES.replace("[", "[3.0e-4, "))).files()
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"train/a.json", "decode/a.json", "generate/a.json", "rerank.json", "score.json"}


def test_later_stages_get_the_jobs_of_the_point_that_won():
    params = read("grid: {family: [ardiff, cmlm]}")
    compare = params.experiments["few"].model_copy(update={"kind": "compare", "models": ["a", "b"]})
    plan = Plan(params.model_copy(update={"experiments": {"few": compare}}))
    plan.write(PLAN)
    write_json(TRAINING / "a/summary.json", {"grid": {"best": "family=cmlm", "digest": "an earlier one"}})
    with pytest.raises(UserError, match="not picked yet"):
        read_plan(TrainJob, "train/a")
    digest = plan.files()["train/a.json"]["digest"]
    write_json(TRAINING / "a/summary.json", {"grid": {"best": "family=cmlm", "digest": digest}})
    assert read_plan(TrainJob, "train/a") == plan.training["a+family=cmlm+seed=0"]
    assert [pool.name for pool in read_plan(DecodeJob, "decode/a").pools] == [
        "test-mask-predict-steps2-width1"
    ]
    job = read_plan(ScoreJob, "score").decided()
    assert {name: facts.label for name, facts in job.models.items()}["a"] == "CMLM" and len(job.models) == 3
    assert job.comparisons["few"] == [cell.name for cell in job.cells]


def test_a_teacher_and_its_student_may_both_have_grids():
    plan = Plan(read(b=RATES, pupil=RATES))
    assert plan.lesson("pupil+learning_rate=0_003+seed=0").teacher == "b"
    assert plan.listed()["trials"]["pupil+learning_rate=0_003+seed=0"] == {"dataset": "toy", "teacher": "b"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"a": "seeds: 0"}, "models.a.seeds: should be greater"),
        ({"a": "grid: {training.learning_rate: 0.1}"}, "grid.training.learning_rate: should be a list"),
        ({"a": "grid: {training.learning_rate: []}"}, "should be a list"),
        ({"a": "grid: {training.learning_rate: [1, -1]}"}, "models.a.grid.training.learning_rate: should be"),
        ({"a": "grid: {training.learning_rate: [1e-3, 0.001]}"}, "twice"),
        ({"a": "grid: {training.lerning_rate: [1]}"}, "Did you mean 'learning_rate'"),
        ({"a": "grid: {trainig.steps: [1]}"}, "Did you mean 'training'"),
        ({"a": "anchor: 2, grid: {anchor.x: [1]}"}, "anchor is a single value"),
        ({"a": "grid: {seed: [0, 1]}"}, "Write seeds: 3"),
        ({"pupil": "grid: {teacher: [a, b]}"}, "students.pupil.grid.teacher: a grid cannot vary"),
        ({"a": "grid: {decoding.top_k: [1, 2]}"}, "grid.decoding.top_k: the sampler skip"),
        ({"a": "grid: {decoding.noise_temperature: [1, hot]}"}, "models.a.grid.decoding.noise_temperature"),
        ({"a": f"seeds: 100, grid: {{training.steps: {[*range(1, 12)]}}}"}, "1,100 trials"),
        ({"a": "seeds: 2", "more": "  c: {dataset: toy, repeats: a, seed: 1}"}, "has seed 1 too"),
        (
            {"more": "  c: {dataset: toy, repeats: a, seed: 1, seeds: 2}"},
            "'seeds' cannot stand beside 'repeats'",
        ),
        ({"more": "  c: {dataset: toy, imported: x, seeds: 2}"}, "'seeds' cannot stand beside 'imported'"),
        ({"b": "grid: {family: [transformer, cmlm]}"}, "models.b.grid: pupil is planned before"),
        ({"b": "grid: {network.width: [64, 32]}"}, "students.pupil.network.width: it differs from b's"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UserError, match=re.escape(message)):
        Plan(read(**given))


def test_a_grid_over_a_setting_that_its_experiment_fixes_is_refused():
    params = read("grid: {decoding.noise_temperature: [0.5, 1]}")
    main = params.experiments["main"].model_copy(
        update={"models": ["a"], "decoding": {"noise_temperature": [0.3]}}
    )
    with pytest.raises(
        UserError, match="noise_temperature: the experiment that validates a sets this itself"
    ):
        Plan(params.model_copy(update={"experiments": {"main": main}}))
