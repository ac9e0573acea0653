"""Publishing, and joining published reports, which must give the report of one run over all their models."""

import gzip
import json
import re
import shutil
import socket
from contextlib import contextmanager

import pandas as pd
import pytest

from ardiff.pipeline.params import Params
from ardiff.reading.examples import read_split
from folders import Folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def published(built, tmp_path_factory):
    """The reports of AR-Diffusion, of a Transformer, and of both. The last is without its texts."""
    home = Folder(tmp_path_factory.mktemp("published"))
    folder = Folder(shutil.copytree(built.path, home / "experiment"))
    folder.run("ardiff", "publish", home / "first", "--with-texts")
    with folder.params() as params:
        corpus = params["datasets"]["own"]["corpus"]
        corpus["train"] = [str(folder / file) for file in corpus["train"]]
        params["models"]["other"] = {"dataset": "own", "family": "transformer", "training": {"steps": 100}}
        params["experiments"]["main"]["models"].append("other")
        params["experiments"]["paths"] = {
            "kind": "trajectory",
            "models": ["ardiff"],
            "steps": [4],
            "sources": 1,
        }
    folder.edit("params.yaml", "\nmodels:", f"\n# from {home.path}/old.yaml\nmodels:")
    folder.repro()
    (folder / "reports/own-data/notes.md").write_text(str(home.path))
    # A colleague, who has no MLflow store, publishes it from the same place on their machine.
    folder.run("dvc", "remote", "add", "--default", "shared", home / "remote")
    folder.run("dvc", "push")
    folder.run("git", "add", "--all")
    folder.run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--message", "Run")
    away = folder.path.rename(home / "away")
    home.run("git", "clone", "away", "experiment")
    folder.run("dvc", "pull")
    folder.run("ardiff", "publish", home / "both")
    folder.path.rename(home / "clone")
    away.rename(folder.path)
    with folder.params() as params:
        del params["models"]["ardiff"], params["experiments"]["paths"]
        params["experiments"]["main"]["models"].remove("ardiff")
    folder.repro()
    folder.run("ardiff", "publish", home / "second", "--with-texts")
    return home


def settings(report):
    params = Params.read(report / "params.yaml")
    params.experiments.pop("paths", None)
    return params


def scores(report):
    return pd.read_csv(report / "results.csv").drop(columns=["seconds", "outputs"])


def test_a_published_report_holds_no_own_text_and_no_path(published):
    texts = {
        text
        for split in ("valid", "test")
        for example in read_split(published / "experiment/out/data/own", split)
        for text in (example.source, *example.references)
    }

    def holding(report, wanted):
        files = {file: file.read_bytes() for file in (published / report).rglob("*") if file.is_file()}
        files |= {file: gzip.decompress(files[file]) for file in files if file.suffix == ".gz"}
        return [file.name for file in files if any(text.encode() in files[file] for text in wanted)]

    assert not holding("both", texts) and "index.html" in holding("first", texts)
    for pattern in ("outputs/*", "figures/*trajectory*"):
        assert not list((published / "both").glob(pattern))
        assert list((published / "clone/reports/own-data").glob(pattern))
    private = [str(published.path), socket.gethostname().ljust(6)]  # a shorter name occurs by chance
    assert not any(holding(report, private) for report in ("first", "second", "both"))
    for page in ("index.html", "README.md"):
        text = (published / "both" / page).read_text()
        links = re.findall(r'(?:\]\(|src="|href=")(?!https?:|#)([^)"]+)', text)
        assert links and all((published / "both" / link).is_file() for link in links)
    assert not (published / "clone/mlflow.db").exists()
    assert "--with-texts" in published.run("ardiff", "rescore", "both", fails=True).stderr


def test_joined_reports_are_the_report_of_one_run(published, tmp_path):
    joined, both = tmp_path / "joined", published / "both"
    published.run("ardiff", "join", joined, "first", "second")
    pd.testing.assert_frame_equal(scores(joined), scores(both))
    assert settings(joined) == settings(both)
    assert {file.name: file.read_bytes() for file in joined.glob("outputs/*")} == {
        file.name: file.read_bytes() for file in published.path.glob("clone/reports/own-data/outputs/*")
    }
    for pattern in ("tables/*-rivals.csv", "tables/*-settings.csv"):
        files = [{f.name: f.read_bytes() for f in report.glob(pattern)} for report in (joined, both)]
        assert files[0] == files[1] != {}
    assert json.loads((joined / "runs.json").read_text()) == json.loads((both / "runs.json").read_text())
    assert [lock.read_bytes() for lock in sorted(joined.glob("locks/*"))] == [
        (published / name / "dvc.lock").read_bytes() for name in ("first", "second")
    ]
    page = (joined / "index.html").read_text()
    assert "base64" not in page and "localhost" not in page and "127.0.0.1" not in page

    said = published.run("ardiff", "join", tmp_path / "again", joined, "second").stderr
    assert "second replaces other" in said
    pd.testing.assert_frame_equal(scores(tmp_path / "again"), scores(both))
    assert settings(tmp_path / "again") == settings(both)


@contextmanager
def results(report):
    yield (content := json.loads((report / "scores/results.json").read_text()))
    (report / "scores/results.json").write_text(json.dumps(content))


def test_a_piece_in_format_3_keeps_its_own_machine(published, tmp_path):
    with results(shutil.copytree(published / "second", tmp_path / "second")) as content:
        (here,) = {row.pop("hardware") for row in content["results"]}
        assert here == content["hardware"]
        content |= {"format": 3, "hardware": "an old laptop"}
    published.run("ardiff", "join", tmp_path / "joined", "first", tmp_path / "second")
    page = (tmp_path / "joined/index.html").read_text()
    assert "Timed on an old laptop: Transformer" in page and f"Timed on {here}: AR-Diffusion" in page


def other_examples(report):
    with results(report) as content:
        content["datasets"]["own"]["data_hash"] = "0" * 16


def namesake_of_other_data(report):
    with results(report) as content:
        content["models"]["ardiff"] = content["models"]["other"] | {"dataset": "elsewhere"}


def name_outside_the_report(report):
    with results(report) as content:
        content["results"][0]["name"] = str(report.parent / "notes")


def other_scoring(report):
    with Folder(report).params() as params:
        params["datasets"]["own"]["scoring"]["lowercase"] = True


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (other_examples, "different examples in the data set 'own'"),
        (namesake_of_other_data, "ardiff is a model of own in first, and of elsewhere"),
        (name_outside_the_report, "cannot name a result"),
        (other_scoring, "differ in datasets.own.scoring"),
        (lambda report: shutil.rmtree(report / "scores"), "has no folder scores"),
        (lambda report: next(report.glob("outputs/*")).write_bytes(b"cut"), "missing or damaged"),
    ],
)
def test_reports_that_cannot_be_paired_are_refused(published, tmp_path, spoil, message):
    spoil(shutil.copytree(published / "second", tmp_path / "second"))
    refusal = published.run("ardiff", "join", tmp_path / "joined", "first", tmp_path / "second", fails=True)
    assert message in refusal.stderr and [path.name for path in tmp_path.iterdir()] == ["second"]


def test_a_reranker_gives_way_only_to_its_equal(published, tmp_path):
    with Folder(shutil.copytree(published / "both", tmp_path / "both")).params() as params:
        params["experiments"]["ranked"] = {"models": ["ardiff"], "k": [5], "reranker": "other"}
    published.run("ardiff", "join", tmp_path / "same", tmp_path / "both", "second")
    assert {file.name[:5] for file in tmp_path.glob("same/outputs/*")} == {"other"}  # ardiff's were withheld
    assert Params.read(tmp_path / "same/params.yaml") == Params.read(tmp_path / "both/params.yaml")
    with results(shutil.copytree(published / "second", tmp_path / "second")) as content:
        content["models"]["other"]["losses"][-1]["loss"] += 0.01
        content["results"][-1]["scores"][0]["signature"] = "version:0.1"
    said = Folder(tmp_path).run("ardiff", "join", "joined", "both", "second", fails=True).stderr
    assert "has another other than the one on which ardiff" in said and "different scorers" in said
