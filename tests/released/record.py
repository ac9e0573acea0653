"""Record what a release stores: `PYTHONPATH=tests python tests/released/record.py COMMIT`.

It writes tests/released/COMMIT/. `LOSSES` is in the terms of the newest release, and may need adapting.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import checkpoints
import guide

HERE = Path(__file__).parent
FIRST, WITHOUT_CHECKPOINTS = "ce92603", "99c15fb"
KEPT = ["models", "pools", "outputs", "scores", "data/toy/test.jsonl", "data/toy/valid.jsonl", "tokens"]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": "",
}
# Run by the released code, in its own terms.
LOSSES = """
import json, pathlib, torch
from ardiff.corpus.arrays import TokenPairs
from ardiff.nn.randomness import RowNoise
from ardiff.models.model import Batch
from ardiff.models.storage import load_model
cpu, losses = torch.device("cpu"), {}
source, target = map(torch.from_numpy, TokenPairs(pathlib.Path("out/tokens/toy")).padded(range(8)))
for folder in sorted(pathlib.Path("out/models").iterdir()):
    model, _ = load_model(folder, cpu, folder.resolve())
    if not (folder / "checkpoint").exists():
        losses[folder.name] = model.loss(Batch(source, target), RowNoise.for_rows([0], range(8), cpu)).item()
print(json.dumps(losses))
"""


def check_out(commit, paths, folder):
    """Those paths of the commit. A test that needs them is skipped in a checkout without it."""
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=HERE).returncode:
        pytest.skip("this checkout lacks the released commit")
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=HERE.parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def init(commit, folder):
    """An experiment folder as that commit's `ardiff init` made it, with the tiny settings."""
    parts = [] if commit == FIRST else ["parts"]
    with tempfile.TemporaryDirectory() as checkout:
        check_out(commit, ["ardiff", "stages", "dvc.yaml", "params.yaml", *parts], checkout)
        subprocess.run(["python", "-m", "ardiff", "init", folder], cwd=checkout, env=ENVIRONMENT, check=True)
    shutil.copyfile(HERE / "params.yaml", folder / "params.yaml")


def settings(commit):
    params = YAML().load(HERE / ("params.yaml" if commit == FIRST else "later.yaml"))
    if commit == WITHOUT_CHECKPOINTS:
        del params["models"]["t5"]
    return params


def record(commit):
    with tempfile.TemporaryDirectory() as scratch:
        folder, fixtures = Path(scratch, "experiment"), HERE / commit
        init(commit, folder)
        YAML().dump(settings(commit), folder / "params.yaml")
        guide.write(folder, {name: code for name, code in guide.FILES.items() if "word_dropout" in name})
        shutil.copytree(checkpoints.folder("t5"), folder / "data/t5")
        subprocess.run(["dvc", "repro"], cwd=folder, env=ENVIRONMENT, check=True)
        for name in KEPT:
            (fixtures / name).parent.mkdir(parents=True, exist_ok=True)
            copy = shutil.copytree if (folder / "out" / name).is_dir() else shutil.copyfile
            copy(folder / "out" / name, fixtures / name)
        shutil.copyfile(folder / "reports/released/results.csv", fixtures / "results.csv")
        publish = ["python", "-m", "ardiff", "publish", "../published"]
        subprocess.run(publish, cwd=folder, env=ENVIRONMENT, check=True)
        shutil.copyfile(Path(scratch, "published/runs.json"), fixtures / "runs.json")
        losses = subprocess.check_output(["python", "-c", LOSSES], cwd=folder, env=ENVIRONMENT)
        (fixtures / "losses.json").write_bytes(losses)
        (checkpoint,) = folder.glob(".work/train/ardiff-????????????????/step-*190.safetensors")
        (fixtures / "checkpoint").mkdir()
        shutil.copyfile(checkpoint, fixtures / "checkpoint" / checkpoint.name)


if __name__ == "__main__":
    record(sys.argv[1])
