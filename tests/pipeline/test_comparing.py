"""What the plan makes of an experiment of the kind compare, and what it stores for figures of noise."""

from pathlib import Path

import pytest

from ardiff.core.errors import UserError
from ardiff.experiment.model_subsets import keep_models
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan


def settings(**experiment):
    dataset = {"corpus": {"name": "grammar"}, "tokenizer": {"source_length": 16, "target_length": 8}}
    return {
        "preset": "mine",
        "datasets": {"toy": dataset, "other": dataset},
        "models": {
            "a": {"dataset": "toy"},
            "again": {"dataset": "toy", "repeats": "a", "seed": 1},
            "plus": {"dataset": "toy", "family": "ardiff-plus"},
            "b": {"dataset": "toy", "family": "transformer"},
            "foreign": {"dataset": "other"},
        },
        "experiments": {"mine": {"kind": "compare", **experiment}},
    }


def score_job(params):
    return Plan(Params.parse(params, "params.yaml")).jobs()["score"].settings


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_models_alone_suffice_and_each_decodes_as_its_family_does_with_all_its_seeds():
    job = score_job(settings(models=["b", "a", "plus", "a"]))
    assert job.comparisons["mine"] == [
        "b/test-beam-width1-k1",
        "a/test-skip-steps20-k1",
        "plus/test-skip-steps2-k1",
        "again/test-skip-steps20-k1",
    ]
    assert {cell.name: cell.kinds for cell in job.cells} == {
        name: ["compare", "main"] for name in job.comparisons["mine"]
    }


def test_every_row_of_a_wide_comparison_is_scored():
    wide = {"k": [1, 3], "steps": [2, "all"], "decoding": {"seed": [0, 1]}, "reranker": "b", "sources": 30}
    job = score_job(settings(models=["a", "plus"], **wide))
    assert sorted(job.comparisons["mine"]) == sorted(cell.name for cell in job.cells)
    assert len(job.cells) == 3 * 8


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["a"], "has only a. Add one"),
        (["a", "a*"], "has only a. Add one"),
        (["a", "foreign"], "a is a model of toy and foreign of other"),
        (["a", "c"], "no model matches 'c'"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(models, message):
    with pytest.raises(UserError, match=rf"experiments\.mine\.models.*{message}"):
        score_job(settings(models=models))


@pytest.mark.parametrize(("kept", "first"), [(["a", "b"], ["b"]), (["b"], []), (["a", "plus"], [])])
def test_a_cut_preset_compares_only_against_the_same_first_model(kept, first):
    keep_models(params := settings(models=["b", "plus", "a"]), kept)
    job = score_job(params)
    assert [rows[0].partition("/")[0] for rows in job.comparisons.values()] == first
    assert [cell.model for cell in job.cells] == kept


def test_the_stored_schedule_is_the_one_that_the_model_uses():
    plan = Plan(Params.parse(settings(models=["a", "plus"]), "params.yaml"))
    plain, plus = (dict(plan.jobs()["score"].settings.models[name].noise.alpha_bar) for name in ("a", "plus"))
    t = sorted(plain)[10]
    factor = (
        plan.blueprints["plus"].options.noise_scale ** 2
        * plan.blueprints["plus"].architecture.network.width
        / 128
    )
    assert plus[t] / (1 - plus[t]) == pytest.approx(plain[t] / (1 - plain[t]) / factor, rel=0.01)


def test_the_stored_schedule_has_the_fast_recipes_noise():
    params = settings(models=["a", "fast"])
    params["models"]["fast"] = {"dataset": "toy", "family": {"name": "ardiff", "recipe": "fast"}}
    params["models"]["fast"]["network"] = {"embedding_size": 32}
    plain, fast = (dict(score_job(params).models[name].noise.alpha_bar) for name in ("a", "fast"))
    t = sorted(plain)[10]
    assert fast[t] / (1 - fast[t]) == pytest.approx(plain[t] / (1 - plain[t]) / (3**2 * 32 / 64), rel=0.01)


def test_rows_with_the_same_setting_are_paired_whatever_is_usual_for_each_model():
    params = settings(models=["a", "cold"], decoding={"noise_temperature": [0.5, 1.0]})
    params["models"]["cold"] = {"dataset": "toy", "decoding": {"noise_temperature": 0.5}}
    cells = [cell for cell in score_job(params).cells if cell.model != "again"]
    assert sorted((cell.model, cell.variant) for cell in cells) == [
        (model, f"noise_temperature={value}") for model in ("a", "cold") for value in (0.5, 1.0)
    ]


def test_a_users_timesteps_and_schedule_are_stored_for_the_report():
    files = {
        "timesteps/stairs.py": """
import numpy as np
from ardiff.diffusion.timestep import TimestepFunction

class Stairs(TimestepFunction):
    def table(self, N, T):
        return np.arange(3)[:, None] * np.arange(N)[::-1]
""",
        "schedules/straight.py": """
import torch
from ardiff.diffusion.schedule import Schedule

class Straight(Schedule):
    def alpha_bar(self, T):
        return 1 - (1 + torch.arange(T, dtype=torch.float64)) / 2500
""",
    }
    for name, text in files.items():
        Path("parts", name).parent.mkdir(parents=True)
        Path("parts", name).write_text(text)
    params = settings(models=["a", "b"])
    params["models"]["a"] |= {"timestep_function": "stairs", "noise_schedule": "straight"}
    models = score_job(params).models
    noise = models["a"].noise
    assert noise.timesteps == [[14, 12, 10, 8, 6, 4, 2, 0], [7, 6, 5, 4, 3, 2, 1, 0], [0] * 8]
    assert (noise.alpha_bar[0], noise.alpha_bar[-1]) == ([0, 0.9996], [1999, 0.2])
    assert not (models["b"].noise.timesteps or models["b"].noise.alpha_bar)
