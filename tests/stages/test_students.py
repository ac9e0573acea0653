"""What `ardiff init` proposes: a teacher, its student, and then publishing the result."""

import json
import shutil

import pytest

import ardiff
from ardiff.reading.examples import read_split
from ardiff.tokens.arrays import TokenPairs
from ardiff.tokens.tokenizer import Tokenizer
from folders import Folder

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("students")]


@pytest.fixture(scope="module")
def taught(tmp_path_factory, corpus):
    parent = Folder(tmp_path_factory.mktemp("taught"))
    parent.run("ardiff", "init", "mine", "--train", corpus, "--checkpoint", "none", "--minutes", "600")
    folder = Folder(parent / "mine")
    with folder.params() as params:
        dataset = params["datasets"]["own"]
        dataset["network"].update(width=32, heads=2, encoder_layers=1, decoder_layers=1)
        dataset["training"].update(steps=250, batch_size=16, learning_rate=0.015, warmup_steps=50)
        dataset["training"]["validation"].update(every=125, sources=10)
        params["runtime"]["device"] = "cpu"
        params["experiments"]["longer"] = {
            "kind": "tuning",
            "models": ["ardiff-plus"],
            "steps": [5],
            "decoding": {"blank_penalty": [4.5]},
        }
    folder.repro()
    return folder


@pytest.fixture
def copy(taught, tmp_path):
    return Folder(shutil.copytree(taught.path, tmp_path / "copy"))


def sources(folder, split):
    return [example.source for example in read_split(folder / "out/data/own", split)]


def test_the_student_trains_on_what_the_teacher_generates(taught):
    pairs, tokenizer = (
        TokenPairs(taught / "out/distilled/ardiff-plus"),
        Tokenizer.load(taught / "out/tokens/own/tokenizer.json"),
    )
    stored = [tokenizer.decode(side.tolist()) for side in pairs.padded(range(len(pairs)))]
    given = sources(taught, "train")
    assert all(source.startswith(kept) and kept for source, kept in zip(given, stored[0], strict=True))
    written = ardiff.load(taught / "out/models/transformer", "cpu").generate(given, k=5)
    # A text that the teacher never ended has no room for its end token, and loses its last one.
    length = json.loads((taught / "out/models/transformer/settings.json").read_text())["target_length"]
    assert stored[1] == tokenizer.decode(tokenizer.encode(written, length)[0])


def test_the_report_names_the_teacher_and_its_time(taught):
    rows = {row["model"]: row for row in taught.results()}
    assert (rows["ardiff-plus"]["teacher"], rows["transformer"]["teacher"]) == ("transformer", "")
    assert float(taught.scores()["ardiff-plus/test-skip-steps5-k10", "chrf"]) > 15
    page = (taught / "reports/own-data/index.html").read_text()
    assert "ardiff-plus + teacher" in page and "minutes to write the training targets" in page
    assert "distilling for ardiff-plus" in page and "Every part of this report comes from" in page
    assert len(list(taught.path.glob("reports/own-data/figures/*trajectory*.png"))) == 3


def test_generate_takes_the_settings_that_an_experiment_tried(taught):
    given, outputs = sources(taught, "test"), taught / "out/outputs/ardiff-plus"
    longer = (outputs / "test-skip-steps5-blank_penalty=4.5-k1.txt").read_text()
    command = "ardiff", "generate", "out/models/ardiff-plus", "--k", "1", "--blank-penalty", "4.5"
    assert taught.run(*command, input="\n".join(given).encode()).stdout == longer
    model = ardiff.load(taught / "out/models/ardiff-plus", "cpu")
    assert model.generate(given, k=1, blank_penalty=4.5) == longer.splitlines()
    assert len(longer) > len((outputs / "test-skip-steps5-k1.txt").read_text())


def test_a_new_teacher_retrains_its_student_and_a_new_student_reuses_the_lessons(copy, taught):
    with copy.params() as params:
        params["students"]["cmlm"] = {"dataset": "own", "family": "cmlm", "teacher": "transformer"}
        params["students"]["cmlm"]["training"] = {"steps": 50}
    assert copy.repro("train-student") == ["plan", "distil@cmlm", "train-student@cmlm"]
    assert "candidates/s" not in copy.said
    with copy.params() as params:
        del params["students"]["cmlm"]
        params["models"]["transformer"]["seed"] = 1
        params["runtime"]["processes"] = 2
    assert copy.repro("train-student")[1:] == [
        "train@transformer",
        "distil@ardiff-plus",
        "train-student@ardiff-plus",
    ]
    assert "resuming" not in copy.said and copy.weights("ardiff-plus") != taught.weights("ardiff-plus")


def test_published_runs_load_into_a_newcomers_store_once(copy, tmp_path):
    newcomer, published = Folder(tmp_path), tmp_path / "published"
    copy.run("ardiff", "publish", published)
    for name in ("params.yaml", "dvc.lock"):
        assert (published / name).read_bytes() == (copy / name).read_bytes()
    page = (published / "index.html").read_text()
    assert "base64" not in page and all(
        f'"figures/{f.name}"' in page for f in published.glob("figures/*.png")
    )
    assert str(tmp_path) not in (published / "runs.json").read_text()
    assert "added 8 of 8" in newcomer.run("ardiff", "load-runs", "published").stdout
    assert "added 0 of 8" in newcomer.run("ardiff", "load-runs", "published").stdout

    def contents(folder, stage):
        client = folder.client()
        return {
            run.info.run_name: (
                run.info.status,
                run.data.params,
                run.data.tags["ardiff_commit"],
                {
                    key: [(m.step, m.value) for m in client.get_metric_history(run.info.run_id, key)]
                    for key in run.data.metrics
                },
            )
            for run in folder.runs(stage)
        }

    for stage in ("train", "score", "baseline"):
        assert contents(newcomer, stage) == contents(copy, stage) != {}
    trainings = {run.info.run_id: run.data.params["model"] for run in newcomer.runs("train")}
    assert all(
        trainings[run.data.tags["training_run_id"]] == run.data.params["model"]
        for run in newcomer.runs("score")
    )
    assert {row["run_id"] for row in copy.results()} == {
        run.data.tags["published_run_id"] for run in newcomer.runs("score")
    }

    before = json.loads((published / "runs.json").read_text())
    assert "overwrites nothing" in copy.run("ardiff", "publish", published, fails=True).stderr
    assert json.loads((published / "runs.json").read_text()) == before
    copy.edit("params.yaml", "steps: 250", "steps: 251")
    assert "Run `dvc repro` first" in copy.run("ardiff", "publish", tmp_path / "stale", fails=True).stderr
    assert not (tmp_path / "stale").exists()
