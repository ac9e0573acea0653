"""One tiny experiment on a user's own file, built once. Each scenario works in its own copy."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from ardiff.corpus.grammar import generate
from ardiff.corpus.settings import GrammarSettings
from folders import Folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "pairs.jsonl"
    examples = generate(GrammarSettings(train=600, valid=1, test=1))["train"]
    path.write_text("".join(json.dumps({"src": e.source, "tgt": e.references}) + "\n" for e in examples))
    return path


@pytest.fixture(scope="session")
def shrink():
    def apply(folder):
        with folder.params() as params:
            params["runtime"].update(device="cpu", checkpoint_seconds=0)
            dataset = params["datasets"]["own"]
            dataset["network"].update(width=32, heads=2, encoder_layers=1, decoder_layers=1, dropout=0.1)
            dataset["training"].update(steps=250, batch_size=16, learning_rate=0.015, ema_decay=0.9)
            dataset["training"]["warmup_steps"] = 50  # what init proposes depends on the machine
            dataset["training"]["validation"].update(every=125, sources=10)
            params["models"] = {"ardiff": {"dataset": "own"}}
            del params["students"]
            params["experiments"] = {
                "main": {"kind": "main", "models": ["ardiff"], "steps": [4], "k": [1, 5]}
            }

    return apply


@pytest.fixture(scope="session")
def built(shared_folder, corpus, shrink):
    """Never to be changed."""
    folder, finished = Folder(shared_folder / "built"), shared_folder / "built.ok"
    with FileLock(shared_folder / "built.lock"):
        if not folder.path.exists():
            Folder(shared_folder).run("ardiff", "init", "built", "--train", corpus, "--checkpoint", "none")
            shrink(folder)
            folder.environment["PYTHONPATH"] = str(Path(__file__).parent / "watch_imports")
            folder.environment["IMPORTS_SEEN"] = str(shared_folder / "imports")
            folder.repro()
            folder = Folder(folder.path)
            finished.touch()
    assert finished.exists(), "the tiny experiment failed in another worker"
    return folder


@pytest.fixture
def trained(built, tmp_path):
    return Folder(shutil.copytree(built.path, tmp_path / "it's a copy 100%"))


def forget_training(folder):
    for name in (".work", ".dvc/cache", "out/models", "out/training", "out/pools", "mlruns"):
        shutil.rmtree(folder / name)


@pytest.fixture
def storeless(trained):
    """Prepared and tokenized, with no MLflow store yet."""
    forget_training(trained)
    (trained / "mlflow.db").unlink()
    return trained


@pytest.fixture
def untrained(trained):
    """The same with an empty store, which takes seconds to make."""
    forget_training(trained)
    client = trained.client()
    for stage in ("train", "score", "baseline", "report"):
        for run in trained.runs(stage):
            client.delete_run(run.info.run_id)
    return trained


# It learns as its parent does, but takes minutes for as long as the file `dawdle` exists.
_DAWDLER = """\
import os
import time

from ardiff.families.ardiff import ArDiffusion


class Dawdler(ArDiffusion):
    def after_step(self, step, steps):
        time.sleep(1 if os.path.exists("dawdle") else 0)
"""


@pytest.fixture
def dawdling(untrained):
    """Its training can be caught at work, and saves only when it is asked to."""
    (untrained / "parts/families").mkdir()
    (untrained / "parts/families/dawdler.py").write_text(_DAWDLER)
    (untrained / "dawdle").touch()
    with untrained.params() as params:
        params["runtime"]["checkpoint_seconds"] = 1000
        params["models"]["ardiff"]["family"] = "dawdler"
    return untrained
