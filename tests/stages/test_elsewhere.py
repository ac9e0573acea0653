"""Away from the checkout: a wheel, the paper's presets, and an imported checkpoint."""

import json
import os
import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from ardiff.results.scores import Results
from folders import Folder

pytestmark = pytest.mark.slow


def test_a_wheel_without_git_repeats_the_checkouts_scores(built, corpus, shrink, tmp_path):
    outside = Folder(tmp_path)
    outside.run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        tmp_path,
        cwd=Path(__file__).parents[2],
    )
    venv.create(tmp_path / "env")
    # It borrows the libraries. A folder named in a .pth file is not searched for more, so not the checkout.
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (wheel,) = tmp_path.glob("*.whl")
    outside.run(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", wheel)
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    folder = Folder(tmp_path / "mine")
    outside.environment["PATH"] = folder.environment["PATH"] = str(tmp_path / "env/bin")
    folder.environment["SHELL"] = shutil.which("sh")
    assert str(site) in outside.run("python", "-c", "import ardiff; print(ardiff.__file__)").stdout
    outside.run("ardiff", "init", "mine", "--train", corpus, "--checkpoint", "none")
    shrink(folder)
    folder.run("python", "-m", "dvc", "repro")
    assert not (folder / ".git").exists() and os.fspath(tmp_path) not in (folder / "dvc.lock").read_text()
    assert folder.scores() == built.scores() and folder.weights() == built.weights()
    assert Results.read(folder / "out/scores").provenance == Results.read(built / "out/scores").provenance


@pytest.mark.parametrize(
    ("preset", "tokens", "metric"),
    [
        ("xsum", 30_522, "rougeL"),
        ("cnndm", 30_522, "rougeL"),
        ("iwslt14", 10_005, "bleu"),
        ("commongen", 30_522, "cider"),
    ],
)
def test_a_paper_preset_runs_end_to_end_at_full_size(data_dir, tmp_path, preset, tokens, metric):
    chosen = "ardiff,transformer,cmlm" if preset == "xsum" else "ardiff*"
    Folder(tmp_path).run("ardiff", "init", "smoke", "--preset", preset, "--smoke", "--models", chosen)
    folder = Folder(tmp_path / "smoke")
    folder.environment["ARDIFF_DATA_DIR"] = str(data_dir)
    if preset != "xsum":  # a preview draws a whole report after every model
        folder.edit("params.yaml", "preview: true", "preview: false")
    folder.repro()
    previews = re.findall(r"(\d) of 3 models are scored so far", folder.said)
    assert previews == ["1", "2", "3"] * (preset == "xsum")
    assert not list(folder.path.glob("reports/*.so-far"))  # the whole report replaces it
    models = json.loads((folder / "out/scores/results.json").read_text())["models"]
    assert {model["vocab_size"] for model in models.values()} == {tokens}
    assert {row["model"] for row in folder.results() if row["metric"] == metric and row["value"]} == set(
        models
    )
    assert {row["origin"] for row in folder.results()} == {"measured"}
    shutil.rmtree(folder.path)  # gigabytes


def test_an_imported_checkpoint_is_decoded_and_scored_in_place_of_training(trained, parity_dir, tmp_path):
    torch.save(
        {"model_dict": load_file(parity_dir / "weights.safetensors"), "offset": 3}, tmp_path / "checkpoint"
    )
    tokens = ["<pad>", "<s>", "</s>", "<mask>", "<unk>", "Ġ", *"abcdefghijklmnopqrstuvwxyz"]
    (tmp_path / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    options = "--tokenizer", tmp_path / "vocab.json", "--target-length", "6", "--lowercase"
    trained.run("ardiff", "import", tmp_path / "checkpoint", "data/theirs", *options)
    with trained.params() as params:
        params["models"]["theirs"] = {"dataset": "own", "imported": "data/theirs"}
        params["experiments"]["main"]["models"].append("theirs")
    trained.repro()
    assert trained.weights("theirs") == (trained / "data/theirs/weights.safetensors").read_bytes()
    assert {(row["k"], row["seed"]) for row in trained.results() if row["model"] == "theirs"} == {
        ("1", ""),
        ("5", ""),
    }
