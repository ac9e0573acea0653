"""A preset that is cut down to some models must do for them just what it does whole."""

import pytest

from ardiff.core.errors import UserError
from ardiff.experiment.model_subsets import keep_models, models_needed
from ardiff.experiment.presets import read_preset, to_plain
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan


def piece(preset, *patterns):
    params = read_preset(preset)
    keep_models(params, models_needed(params, patterns))
    return params


def work(params):
    plan = Plan(Params.parse(to_plain(params), "params.yaml"))
    return {name: (job, plan.pools[name], plan.trajectories[name]) for name, job in plan.training.items()}


@pytest.mark.parametrize(
    ("preset", "groups"),
    [
        ("demo", [["transformer"], ["[!t]*"]]),
        ("multi30k", [["ardiff"], ["genie", "anchor-*"], ["cmlm", "*plus*", "short*"]]),
        ("iwslt14", [["*-en-de"], ["*[!e]", "genie"]]),
    ],
)
def test_pieces_plan_the_wholes_work_between_them(preset, groups):
    whole, pieces = work(read_preset(preset)), [piece(preset, *group) for group in groups]
    for params in pieces:
        assert work(params).items() < whole.items()
    assert {name for params in pieces for name in work(params)} == set(whole)


def test_a_piece_holds_the_teacher_the_reranker_and_the_repeated_model():
    params = read_preset("multi30k")
    params["models"]["again"] = {"dataset": "multi30k", "repeats": "genie", "seed": 1}
    params["experiments"]["ranked"] = {"models": ["genie"], "k": [5], "reranker": "transformer"}
    assert models_needed(params, ["cmlm"]) == {"cmlm", "transformer"}
    assert models_needed(params, ["again"]) == {"again", "genie", "transformer"}
    assert models_needed(params, ["anchor-[12]"]) == {"anchor-1", "anchor-2"}


@pytest.mark.parametrize("entry", [{"start": "data/earlier"}, {"family": "mine"}])
def test_a_model_whose_family_only_its_folder_knows_keeps_its_samplers(entry):
    params = read_preset("demo")
    params["models"]["longer"] = {"dataset": "synthetic", **entry}
    params["experiments"]["transformer"]["models"].append("longer")
    keep_models(params, ["longer"])
    assert params["experiments"]["transformer"]["samplers"] == ["beam"]


def test_a_misspelt_model_is_named():
    with pytest.raises(UserError, match=r"no model matches 'geni'.*genie"):
        piece("demo", "ardiff", "geni")
