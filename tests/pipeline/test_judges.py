"""What the plan does for the protocols that ask a pretrained network."""

import shutil
from pathlib import Path

import pytest

from ardiff.core.errors import UserError
from ardiff.pipeline.inputs import link_inputs_elsewhere
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from judges import entry, judge


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*protocols, **scoring):
        dataset = {
            "corpus": {"name": "grammar"},
            "tokenizer": {"source_length": 32, "target_length": 32},
            "scoring": {"protocols": list(protocols), **scoring},
        }
        content = {"preset": "mine", "datasets": {"toy": dataset}, "models": {"a": {"dataset": "toy"}}}
        return Plan(Params.parse(content | {"experiments": {"main": {"models": ["a"]}}}, "params.yaml"))

    return make


@pytest.mark.parametrize("first", ["bleu", "xsum"])
def test_adding_them_changes_no_job_but_the_scoring(plan, first):
    before, after = plan(first).jobs(), plan(first, entry("fluency") | {"language": "zh"}).jobs()
    assert [name for name in after if after[name] != before[name]] == ["score"]


def test_a_changed_model_folder_is_watched_and_scores_again(plan):
    model = Path(shutil.copytree(judge("gpt2"), "judge"))
    before = plan({"name": "fluency", "model": "judge"})
    link_inputs_elsewhere(before.params)
    assert (model / "model.safetensors").resolve() in map(Path.resolve, Path(".elsewhere").iterdir())
    (model / "config.json").write_text((model / "config.json").read_text().replace("1e-05", "1e-02"))
    assert plan({"name": "fluency", "model": "judge"}).jobs()["score"] != before.jobs()["score"]


def test_a_wrong_language_or_model_is_refused_before_any_training(plan):
    with pytest.raises(
        UserError, match=r"datasets\.toy\.scoring\.protocols\.1: the language is 'de'.*model:"
    ):
        plan("bleu", "fluency", language="de")
    with pytest.raises(UserError, match=r"datasets\.toy\.scoring: fluency: .* is no causal language model"):
        plan({"name": "fluency", "model": judge("roberta")})
