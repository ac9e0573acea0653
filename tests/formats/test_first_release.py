"""What a release stored must open in every later one. A failure here calls for a migration.

`released/record.py` made these files with the released code.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import ardiff
import tiny
from ardiff.decoding.job import subset
from ardiff.mbr.selection import select
from ardiff.models.blueprints import build_model
from ardiff.models.model import Batch
from ardiff.models.storage import load_model, save_model, vocabulary_of
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.reading.examples import read_split
from ardiff.results.pools import read_pools
from ardiff.tokens.arrays import TokenPairs
from ardiff.training.loop import TrainingLoop
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator

RELEASED = Path(__file__).parents[1] / "released"
STORED = RELEASED / "ce92603"
MODELS = sorted(path.name for path in (STORED / "models").iterdir())
EXAMPLES = list(read_split(STORED / "data/toy", "test"))
SOURCES = [example.source for example in EXAMPLES]


@pytest.fixture(scope="module")
def plan():
    return Plan(Params.read(RELEASED / "params.yaml"))


@pytest.mark.parametrize("name", MODELS)
def test_stored_pools_give_their_winners_and_a_model_saved_again_gives_the_same_text(plan, name, tmp_path):
    save_model(tmp_path, *load_model(STORED / "models" / name, tiny.CPU))
    old, new = ardiff.load(STORED / "models" / name, "cpu"), ardiff.load(tmp_path, "cpu")
    assert old.generate(SOURCES, steps=4) == new.generate(SOURCES, steps=4)
    assert plan.pools[name].keys() == {path.stem for path in (STORED / "pools" / name).glob("*.jsonl")}
    for pool in plan.pools[name].values():
        stored = list(read_pools(STORED / "pools" / name / f"{pool.name}.jsonl"))
        winners = (STORED / "outputs" / name / f"{pool.name}-k{pool.k}.txt").read_text("utf-8").splitlines()
        if pool.ranked:  # a search draws nothing, whereas a seed's sample may change between releases
            assert list(old.pools(SOURCES, pool.k, pool.request)) == stored
        else:
            assert [winner for (winner,) in select(stored, [pool.k], "bleu")] == winners


@pytest.mark.parametrize("name", MODELS)
def test_the_loss_is_what_it_was(name):
    model, _ = load_model(STORED / "models" / name, tiny.CPU)
    batch = Batch(*map(torch.from_numpy, TokenPairs(STORED / "tokens/toy").padded(range(8))))
    expected = json.loads((STORED / "losses.json").read_text())[name]
    assert model.loss(batch, tiny.noise(8)).item() == pytest.approx(expected, rel=1e-5)


def test_a_checkpoint_resumes_to_the_released_weights(plan, tmp_path):
    job, (_, tokenizer) = plan.training["ardiff"], load_model(STORED / "models/ardiff", tiny.CPU)
    model = build_model(plan.blueprints["ardiff"], vocabulary_of(tokenizer))
    trainer = Trainer(model, TokenPairs(STORED / "tokens/toy"), job.training, job.seed)
    valid = list(read_split(STORED / "data/toy", "valid"))
    validator = Validator([valid[i] for i in subset(len(valid), 5)], tokenizer, 3)
    history = TrainingLoop(
        trainer, validator, shutil.copytree(STORED / "checkpoint", tmp_path / "work"), 300
    ).run(id)
    curve = json.loads((STORED / "scores/results.json").read_text("utf-8"))["models"]["ardiff"]["curve"]
    assert [{"step": p.step, **p.metrics} for p in history.validations()] == [
        pytest.approx(p, rel=1e-4) for p in curve
    ]
    torch.testing.assert_close(
        model.state_dict(), load_file(STORED / "models/ardiff/weights.safetensors"), atol=1e-5, rtol=0
    )


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("weights.safetensors", lambda content: content[:-9], "weights.safetensors is damaged"),
        ("weights.safetensors", lambda content: content[:-8] + b"\xff" * 8, "not finite"),
        (
            "tokenizer.json",
            lambda _: tiny.tokenizer().to_bytes(),
            "does not fit settings.json and tokenizer.json",
        ),
        ("tokenizer.json", lambda _: b"{}", "not a usable tokenizer"),
        ("settings.json", lambda content: content.replace(b'"ardiff"', b'"os.system"'), "unknown family"),
    ],
)
def test_a_damaged_folder_without_checksums_is_refused_too(tmp_path, file, damage, message):
    folder = shutil.copytree(STORED / "models/ardiff", tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(ardiff.UserError, match=message):
        ardiff.load(folder)
