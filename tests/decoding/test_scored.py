"""A model decodes as it was scored, unless told otherwise."""

import shutil
from pathlib import Path

import pytest

import ardiff
import tiny
from ardiff.decoding.candidates import CandidateMaker
from ardiff.mbr.selection import select
from ardiff.models.storage import save_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.workspace import MODELS, PLAN
from tiny import SENTENCES


@pytest.fixture
def planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(family, decoding, **main):
        dataset = {
            "corpus": {},
            "tokenizer": {"source_length": 48, "target_length": 10},
            "mbr": {"utility": "chrf"},
        }
        models = {"m": {"dataset": "d", "family": family, "decoding": decoding}}
        experiments = {"other": {"kind": "tuning", "models": ["m"]}, "main": {"models": ["m"], **main}}
        given = {"preset": "p", "datasets": {"d": dataset}, "models": models, "experiments": experiments}
        (plan := Plan(Params.parse(given, "params.yaml"))).write(PLAN)
        return plan

    return write


def test_generate_takes_the_first_main_row_here_in_a_copy_and_in_a_clone(planned):
    plan = planned("ardiff", {"seed": 7}, samplers=["ddim", "skip"], steps=[3, 5], k=[4, 1])
    model, words = tiny.with_tokenizer("ardiff")
    save_model(MODELS / "m", model, words)
    pools = CandidateMaker(model, words, plan.pools["m"]["test-ddim-steps3"].request).pools(
        SENTENCES, range(4)
    )
    scored = [winner for (winner,) in select(pools, [4], "chrf")]
    copy = shutil.copytree(MODELS / "m", "elsewhere")
    (MODELS / "m/decoding.json").unlink()  # `dvc pull` does not bring it
    assert ardiff.load(copy).generate(SENTENCES) == ardiff.load(MODELS / "m").generate(SENTENCES) == scored
    told = ardiff.load(copy).generate(SENTENCES, steps=20, k=1, seed=0, sampler="skip")
    Path(copy, "decoding.json").unlink()
    assert told == ardiff.load(copy).generate(SENTENCES) != scored


def test_the_models_own_settings_hold_for_every_sampler_and_can_be_undone(planned):
    model, words = tiny.with_tokenizer("transformer")
    save_model(MODELS / "m", model, words)
    whole = ardiff.load(MODELS / "m").generate(SENTENCES)
    short = ardiff.load(MODELS / "m").generate(SENTENCES, max_length=2)
    planned("transformer", {"max_length": 2})
    generate = ardiff.load(MODELS / "m").generate
    assert generate(SENTENCES) == generate(SENTENCES, sampler="greedy") == short != whole
    assert generate(SENTENCES, max_length=None) == whole
    planned("cmlm", {})  # not trained yet
    assert ardiff.load(MODELS / "m").generate(SENTENCES) == whole
