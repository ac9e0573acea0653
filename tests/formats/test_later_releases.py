"""What each release after the first stored, as `released/record.py` recorded it with their code."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import ardiff
import tiny
from ardiff.models.model import Batch
from ardiff.models.storage import load_model, save_model
from ardiff.pipeline.params import Params
from ardiff.reading.examples import read_split
from ardiff.reporting.report import write_report
from ardiff.results.pools import read_pools
from ardiff.results.runs import RunExport
from ardiff.results.scores import Results
from ardiff.tokens.arrays import TokenPairs
from ardiff.training.loop import TrainingLoop
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator

RELEASED = Path(__file__).parents[1] / "released"
FORMATS = {"99c15fb": (2, 2), "1aedf44": (3, 3), "30092f7": (3, 4)}  # of a model folder, and of results
MODELS = [folder for commit in FORMATS for folder in sorted((RELEASED / commit / "models").iterdir())]
each_release = pytest.mark.parametrize("stored", [RELEASED / commit for commit in FORMATS], ids=FORMATS)


def read(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: f"{folder.parts[-3]}-{folder.name}")
def test_a_model_gives_its_loss_and_its_text_also_once_saved_again(folder, tmp_path):
    stored = folder.parents[1]
    assert read(folder / "settings.json")["format"] == FORMATS[stored.name][0]
    model, tokenizer = load_model(folder, tiny.CPU, folder)
    if not model.architecture.checkpoint:
        batch = Batch(*map(torch.from_numpy, TokenPairs(stored / "tokens/toy").padded(range(8))))
        loss = model.loss(batch, tiny.noise(8)).item()
        assert loss == pytest.approx(read(stored / "losses.json")[folder.name], rel=1e-5)
    save_model(tmp_path, model, tokenizer)
    sources = [example.source for example in read_split(stored / "data/toy", "test")]
    (winners,) = (stored / "outputs" / folder.name).glob("*.txt")
    (pools,) = (stored / "pools" / folder.name).glob("*.jsonl")
    texts = winners.read_text("utf-8").splitlines()
    assert all(text in pool for text, pool in zip(texts, read_pools(pools), strict=True))
    old, new = (
        ardiff.load(each, "cpu", trust_code=True).generate(sources, 4, 3) for each in (folder, tmp_path)
    )
    assert old == new and (old == texts or "skip" in winners.name)  # a seed's sample may change


@each_release
def test_a_checkpoint_resumes_to_the_released_loss(stored, tmp_path):
    settings = Params.read(RELEASED / "later.yaml").datasets["toy"].training
    model, tokenizer = load_model(stored / "models/ardiff", tiny.CPU)
    trainer = Trainer(tiny.sensitive(model), TokenPairs(stored / "tokens/toy"), settings, 0)
    validator = Validator(list(read_split(stored / "data/toy", "valid")), tokenizer, 3)
    work = shutil.copytree(stored / "checkpoint", tmp_path / "work")
    history = TrainingLoop(trainer, validator, work, 300).run(id)
    losses = read(stored / "scores/results.json")["models"]["ardiff"]["curve"]
    assert [point.metrics["loss"] for point in history.validations()] == pytest.approx(
        [point["loss"] for point in losses], rel=1e-4
    )


@each_release
def test_results_open_whole_and_give_the_released_table(stored, tmp_path):
    written = read(stored / "scores/results.json")
    assert written["format"] == FORMATS[stored.name][1]
    assert Results.read(stored / "scores").model_dump(exclude_unset=True) == written
    write_report(stored / "scores", tmp_path, stored / "outputs")
    then, now = (pd.read_csv(folder / "results.csv") for folder in (stored, tmp_path))
    now = now[now["name"].isin(then["name"]) | now["origin"].eq("paper")]  # baselines have gained rows
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)


@each_release
def test_published_runs_open_whole(stored):
    assert RunExport.read(stored / "runs.json").model_dump() == read(stored / "runs.json")
