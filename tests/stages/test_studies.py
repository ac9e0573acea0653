"""Seeds and grids in real pipelines: the manual's study, and edits under plain DVC."""

import json
import shutil
from statistics import fmean

import pytest
import sacrebleu
from ruamel.yaml import YAML

import guide
from ardiff.reading.examples import read_split
from folders import Folder

pytestmark = pytest.mark.slow


def is_clean(folder):
    return json.loads(folder.run("dvc", "status", "--json").stdout) == {}


def validation_bleu(folder, dataset, file):
    references = [example.references for example in read_split(folder / f"out/data/{dataset}", "valid")]
    streams = [
        [texts[i] if texts[i:] else None for texts in references] for i in range(max(map(len, references)))
    ]
    return sacrebleu.corpus_bleu(file.read_text().splitlines(), streams).score


def test_one_plain_repro_follows_each_edit_and_trains_only_what_is_new(trained):
    weights = trained.weights()
    with trained.params() as params:
        params["models"]["ardiff"]["seeds"] = 2
    shutil.rmtree(trained / ".work")  # as in a clone, which has the pools but not their journals
    decoded = (trained / "out/pools/ardiff/index.json").read_text()  # with the seconds that it took
    assert [stage for stage in trained.repro() if "train" in stage] == ["train@ardiff+seed=1"]
    assert (trained / "out/pools/ardiff/index.json").read_text() == decoded
    assert is_clean(trained) and trained.weights("ardiff+seed=1") != trained.weights() == weights
    assert {(row["model"], row["seed"]) for row in trained.results()} == {("ardiff", "0"), ("ardiff", "1")}

    # DVC starts with a stage that is gone, and without those of the trial.
    with trained.params() as params:
        params["models"]["ardiff"] = {"dataset": "own", "grid": {"decoding.seed": [1, 2, 3]}}
    trained.repro()
    assert "training ardiff" not in trained.said and trained.weights() == weights and is_clean(trained)
    assert {row["seed"] for row in trained.results()} == {"0"}
    outputs = {
        seed: trained / f"out/trials/ardiff+trial+seed=0/valid-skip-steps4-seed={seed}-k1.txt"
        for seed in "123"
    }
    best = max(outputs, key=lambda seed: validation_bleu(trained, "own", outputs[seed]))
    assert f"the best point of the grid is seed={best}," in trained.said
    trained.run("ardiff", "publish", trained / "published")
    assert "decoding.seed" in (trained / "published/params.yaml").read_text()

    # The test rows, and the model's folder, decode as the winner did.
    (trained / "out/models/ardiff/decoding.json").unlink()  # as after `dvc pull`
    sources = [e.source for split in ("valid", "test") for e in read_split(trained / "out/data/own", split)]
    written = trained.run("ardiff", "generate", "out/models/ardiff", input="\n".join(sources).encode()).stdout
    assert (
        written
        == outputs[best].read_text() + (trained / "out/outputs/ardiff/test-skip-steps4-k1.txt").read_text()
    )


def test_the_manuals_study_ends_with_a_verdict_on_the_best_of_each_grid(built, tmp_path):
    page = (guide.DOCS / "studies.md").read_text("utf-8")
    (part,), (lines,) = guide.blocks("python", page), guide.blocks("yaml", page)
    assert len(lines.splitlines()) <= 10
    Folder(tmp_path).run("ardiff", "init", "study")
    folder = Folder(tmp_path / "study")
    shutil.copy(built / "mlflow.db", folder.path)  # which takes seconds to make
    guide.write(folder.path, {part.partition("\n")[0].removeprefix("# "): part})
    with folder.params() as params:
        params.update(YAML().load(lines))
        dataset = params["datasets"]["synthetic"]
        dataset["corpus"]["grammar"] = {"train": 300, "valid": 10, "test": 10}
        dataset["network"].update(width=16, heads=2, encoder_layers=1, decoder_layers=1, timesteps=50)
        dataset["training"].update(
            steps=20, batch_size=8, warmup_steps=0, validation={"sources": 1, "steps": 1}
        )
    folder.run("ardiff", "repro")
    trainings = [run for run in folder.runs("train") if run.data.params["dataset"] == "synthetic"]
    assert is_clean(folder) and len(trainings) == len(folder.runs("trial")) == 12

    for model in ("forwards", "backwards"):
        bleu = {
            rate: fmean(
                validation_bleu(folder, "synthetic", file)
                for file in folder.path.glob(f"out/trials/{model}+learning_rate={rate}+*/*.txt")
            )
            for rate in ("0_003", "0_006")
        }
        best = f"{model}+learning_rate={max(bleu, key=bleu.get)}"
        assert folder.weights(model) == folder.weights(f"{best}+seed=0")
        assert folder.weights(f"{model}+seed=2") == folder.weights(f"{best}+seed=2")
        table = (folder / f"reports/demo/tables/synthetic-grid-{model}.md").read_text()
        assert f"**{max(bleu.values()):.2f}**" in table and "at the grid's edge" in table
    tested = {(row["model"], row["seed"], row["split"]) for row in folder.results()}
    assert tested == {(model, seed, "test") for model in ("forwards", "backwards") for seed in "012"}
    assert not list(folder.path.glob("out/pools/*learning_rate*/test-*"))
    findings = (folder / "reports/demo/README.md").read_text().partition("## Findings")[2]
    verdict = findings.split("\n\n")[1]
    assert "backwards" in verdict and "forwards" in verdict and "3 seeds" in verdict
