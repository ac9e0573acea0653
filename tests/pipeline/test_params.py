from pathlib import Path

import pytest

from ardiff.core.errors import UserError
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan

PARAMS = """
preset: mine
datasets:
  toy:
    corpus: {name: grammar}
    tokenizer: {source_length: 128, target_length: 64}
    network: {width: 64, heads: 4}
    training: {learning_rate: 8e-4, schedule: cosine, validation: {every: 7}}
    scoring: {language: no}
models:
  a: {dataset: toy, training: {validation: {sources: 9}}}
  b: {dataset: toy, family: transformer}
  again: {dataset: toy, repeats: a, seed: 1}
students:
  pupil: {dataset: toy, family: ardiff-plus, teacher: b}
experiments:
  main: {models: [a, b], steps: [20], k: [1, 10]}
  more: {kind: candidates, models: [a], k: [3, 50]}
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(old="", new=""):
        assert old in PARAMS
        Path("params.yaml").write_text(PARAMS.replace(old, new, 1))
        return Plan(Params.read(Path("params.yaml")))

    return make


def test_a_model_changes_only_the_keys_that_it_names_and_a_repeat_only_the_seed(plan):
    jobs = plan().training
    training = jobs["a"].training
    assert (training.learning_rate, training.validation.every, training.validation.sources) == (8e-4, 7, 9)
    assert jobs["again"] == jobs["a"].model_copy(update={"seed": 1})


def test_one_pool_serves_every_k_but_each_beam_is_its_own(plan):
    pools = {model: [pool.k for pool in found.values()] for model, found in plan().pools.items()}
    assert pools == {"a": [50], "b": [1, 10], "again": [10], "pupil": []}


def test_each_combination_of_decoding_settings_is_a_pool_and_the_usual_one_is_shared(plan):
    pools = plan("k: [3, 50]", "decoding: {seed: [0, 1], round_every_step: [true, false]}").pools["a"]
    found = {p.variant: (p.request.seed, p.request.settings["round_every_step"], p.k) for p in pools.values()}
    assert found == {
        None: (0, True, 10),
        "round_every_step=false": (0, False, 1),
        "seed=1": (1, True, 1),
        "seed=1,round_every_step=false": (1, False, 1),
    }


def test_a_recipe_can_be_named_beside_the_family(plan):
    family = plan("family: transformer", "family: genie, recipe: fast").training["b"].architecture.family
    assert family.name == "genie" and family.settings["loss"] == "tokens"


def test_a_students_repeat_keeps_its_teacher_and_recipe(plan):
    jobs = plan(
        "students:\n", "students:\n  twin: {dataset: toy, teacher: b, repeats: pupil, seed: 2}\n"
    ).training
    assert jobs["twin"] == jobs["pupil"].model_copy(update={"seed": 2}) and jobs["twin"].teacher == "b"


def test_a_setting_reaches_only_the_part_that_declares_it(plan):
    made = plan(
        "steps: [20]", "samplers: [skip, beam, top-k, {name: top-k, top_k: 7}], decoding: {top_k: [50, 3]}"
    )
    pools = {name: pool.request.settings.get("top_k") for name, pool in made.pools["b"].items()}
    assert pools == {
        "test-beam-width1": None,
        "test-beam-width10": None,
        "test-top-k": 50,
        "test-top-k-top_k=3": 3,
        "test-top-k-top_k=7": 7,
    }
    assert made.pools["a"] == plan().pools["a"]


def test_an_empty_section_is_an_empty_mapping(plan):
    assert (
        plan("training: {validation: {sources: 9}}", "training: ~").training["a"].training.validation.every
        == 7
    )


def test_validation_follows_the_data_sets_main_metric(plan):
    assert plan().training["a"].training.validation.metric == "bleu"
    assert plan("language: no", "protocols: [xsum]").training["a"].training.validation.metric == "rouge"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("models:\n", "modles:\n", "unknown key 'modles'. Did you mean 'models'"),
        ("{sources: 9}", "{source: 9}", "models.a.training.validation: .*Did you mean 'sources'"),
        ("cosine", "cosin", "training.schedule: 'cosin' .*Did you mean 'cosine'"),
        ("8e-4", "fast", "learning_rate: should be a valid number, not 'fast'"),
        ("8e-4", "-1.0", "learning_rate: should be greater than 0"),
        ("8e-4", ".nan", "learning_rate"),
        ("width: 64", "width: 63", "not a multiple of heads 4. Try 64"),
        ("width: 64", "width: true", "network.width"),
        (
            "family: transformer",
            "family: transformer, anchor: 2",
            "models.b.anchor: the transformer family takes none",
        ),
        ("{dataset: toy, family", "{dataset: toi, family", "models.b.dataset: .*Did you mean 'toy'"),
        ("  b:", "  b; rm:", "cannot be a name"),
        ("  b:", "  b.2:", "cannot be a name"),
        ("  b:", "  a:", "not valid YAML.*duplicate key"),
        ("[a, b]", "[a, b", "not valid YAML.*line 17"),
        ("[a, b]", "[a, c]", "experiments.main.models: no model matches 'c'"),
        ("[20]", "[5000]", "experiments.main.steps: a: steps must be from 1 to 2063"),
        ("[20]", "20", "experiments.main.steps: should be a list, such as .20."),
        ("scoring: {language: no}", "scoring.language: de", "Nest it, as in scoring: {language"),
        ("[1, 10]", "[1, 100000]", "experiments.main.k.1: .*10000"),
        ("steps: [20]", "samplers: [ddim]", "none suits b"),
        ("teacher: b", "teacher: pupil", "students.pupil.teacher: no model 'pupil'"),
        (", teacher: b", "", "students.pupil.teacher: is missing"),
        ("teacher: b", "teacher: b, network: {width: 32}", "students.pupil.network.width: .*weights: false"),
        ("teacher: b", "teacher: b, distillation: {outputs: false, weights: false}", "takes nothing"),
        (
            "teacher: b",
            "teacher: b, anchor: 2, recipe: {timesteps: uniform}",
            "pupil.anchor: uniform timesteps have no anchor",
        ),
        (
            "teacher: b",
            "teacher: b, recipe: {alignment_free: false, predicted_length: false}",
            "output's length",
        ),
        ("family: ardiff-plus", "imported: data/m", "students.pupil: .*Move it to models"),
        ("  pupil:", "  a:", "students.a: a model has this name"),
        ("repeats: a", "repeats: pupil", "no trained model 'pupil' of this data set and teacher"),
        ("family: transformer", "family: transformer, teacher: a", "models.b: .*Move the entry to students"),
        (
            "family: transformer",
            "family: transformer, recipe: {stretch: 2}",
            "models.b.family: unknown key 'stretch'",
        ),
        (
            "family: transformer",
            "family: transformr",
            "models.b.family: unknown family.*Did you mean 'transformer'",
        ),
        (
            "family: transformer",
            "family: transformer, noise_schedule: sqrt",
            "models.b.noise_schedule: .*takes none",
        ),
        (
            "family: transformer",
            "noise_schedule: {name: sqrt, power: 2}",
            "b.noise_schedule: unknown key 'power'",
        ),
        ("family: transformer", "timestep_function: [uniform]", "b.timestep_function: should be a name"),
        ("steps: [20]", "samplers: [skip, {name: top-k, top_k: 0}]", "experiments.main: b: samplers: top_k"),
        ("preset: mine", "preset: 2026-03-14", "line 2: .*Put it in quotes"),
        ("preset: mine", "preset: 2026-13-44", "line 2: .*Put it in quotes"),
        ("  pupil:", "  # pupil:", "Write students: {}"),
        (
            "k: [3, 50]",
            "decoding: {top_kk: [1]}",
            "experiments.more.decoding: .*Did you mean 'top_k'",
        ),
        (
            "k: [3, 50]",
            "decoding: {top_k: [0]}",
            "experiments.more.decoding.top_k: .*greater than or equal to 1",
        ),
        ("k: [3, 50]", "decoding: {top_k: 2}", "should be a list"),
        ("seed: 1", "seed: 0", "Give each repeat its own"),
        ("{name: grammar}", "{name: files, train: data/absent.csv}", "data/absent.csv does not exist"),
        ("preset: mine", "preset: mine\nruntime: {processes: 100}", "batch_size 64 cannot feed 100"),
        ("preset: mine", "preset: mine\nruntime: {nodes: 2}", "need 'rendezvous'"),
    ],
)
def test_mistakes_are_named(plan, old, new, message):
    with pytest.raises(UserError, match=f"params.yaml.*{message}"):
        plan(old, new)


def test_a_reranker_shares_the_pool_and_adds_rows_and_its_familys_code(plan):
    jobs = plan("k: [3, 50]", "k: [1, 10], reranker: b").jobs()
    assert jobs["decode/a"] == plan("k: [3, 50]", "k: [10]").jobs()["decode/a"]
    cells = [(cell.name, cell.variant) for cell in jobs["score"].settings.cells if cell.model == "a"]
    assert cells == [
        ("a/test-skip-steps20-k1", None),
        ("a/test-skip-steps20-k10", None),
        ("a/test-skip-steps20-reranker=b-k10", "reranker=b"),
    ]
    family = "ardiff/families/transformer.py"
    assert family in jobs["rerank"].code("rerank").files
    assert family not in plan().jobs()["rerank"].code("rerank").files


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("k: [3], reranker: c", "there is no model 'c'"),
        ("k: [3], reranker: pupil", "ardiff-plus family, which cannot rerank"),
        ("reranker: b", "no candidates to pick from"),
    ],
)
def test_a_reranker_that_cannot_work_is_refused(plan, new, message):
    with pytest.raises(UserError, match=f"experiments.more.reranker: .*{message}"):
        plan("k: [3, 50]", new)
