"""The guide's first two examples and the LSTM, added to a finished experiment."""

import json
import shutil

import pytest

import guide
from folders import Folder

NEW = ["cubic", "dropped", "lstm"]


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.slow
def test_only_the_new_models_train_and_each_generates_from_another_folder(trained, tmp_path):
    weights, scores = trained.weights(), trained.scores()
    files = "parts/schedules/power.py", "parts/families/word_dropout.py"
    guide.write(trained.path, {name: guide.FILES[name] for name in files})
    entries = guide.SETTINGS[0]["models"] | {"lstm": {"family": "lstm"}}
    with trained.params() as params:
        for name, entry in entries.items():
            params["models"][name] = entry | {"dataset": "own", "training": {"steps": 30, "warmup_steps": 0}}
        params["experiments"]["ideas"] = {"models": NEW, "steps": [4]}

    ran = {stage for stage in trained.repro() if "@" in stage}
    assert ran == {f"{stage}@{name}" for stage in ("train", "decode") for name in NEW}
    assert trained.weights() == weights and scores.items() <= trained.scores().items()
    assert {row["model"] for row in trained.results()} >= set(NEW)

    away = Folder(tmp_path / "away")
    shutil.copytree(trained / "out/models", away.path)
    sources = "".join(f"{row['source']}\n" for row in rows(trained / "out/data/own/test.jsonl")).encode()
    pools = {name: rows(*trained.path.glob(f"out/pools/{name}/*.jsonl")) for name in NEW}
    shutil.rmtree(trained.path)
    refusal = away.run("ardiff", "generate", "dropped", input=sources, fails=True)
    assert "--trust-code" in refusal.stderr and not refusal.stdout
    for name in NEW:
        trust = ["--trust-code"] if name == "dropped" else []
        texts = away.run(
            "ardiff", "generate", name, "--steps", "4", *trust, input=sources
        ).stdout.splitlines()
        assert texts == [pool["candidates"][0] for pool in pools[name]] and any(texts)
