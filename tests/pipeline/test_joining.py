"""Joining published reports must give the report of one run over all their models."""

import json
import shutil

import pandas as pd
import pytest

from ardiff.experiment.params import Params
from folders import Folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def published(built, tmp_path_factory):
    """The reports of AR-Diffusion, of a Transformer, and of both."""
    home = Folder(tmp_path_factory.mktemp("published"))
    folder = Folder(shutil.copytree(built.path, home / "experiment"))
    folder.run("ardiff", "publish", home / "first")
    with folder.params() as params:
        params["models"]["other"] = {"dataset": "own", "family": "transformer", "training": {"steps": 100}}
        params["experiments"]["main"]["models"].append("other")
    folder.repro()
    folder.run("ardiff", "publish", home / "both")
    with folder.params() as params:
        del params["models"]["ardiff"]
        params["experiments"]["main"]["models"].remove("ardiff")
    folder.repro()
    folder.run("ardiff", "publish", home / "second")
    return home


def scores(report):
    return pd.read_csv(report / "results.csv").drop(columns="seconds")


def test_joined_reports_are_the_report_of_one_run(published, tmp_path):
    joined, both = tmp_path / "joined", published / "both"
    published.run("ardiff", "join", joined, "first", "second")
    pd.testing.assert_frame_equal(scores(joined), scores(both))
    assert Params.read(joined / "params.yaml") == Params.read(both / "params.yaml")
    for pattern in ("outputs/*", "tables/*-rivals.csv", "tables/*-settings.csv"):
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
    assert Params.read(tmp_path / "again/params.yaml") == Params.read(both / "params.yaml")


def other_examples(report):
    results = json.loads((report / "scores/results.json").read_text())
    results["datasets"]["own"]["data_hash"] = "0" * 16
    (report / "scores/results.json").write_text(json.dumps(results))


def other_scoring(report):
    with Folder(report).params() as params:
        params["datasets"]["own"]["scoring"]["lowercase"] = True


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (other_examples, "different examples in the data set 'own'"),
        (other_scoring, "differ in datasets.own.scoring"),
        (lambda report: shutil.rmtree(report / "scores"), "has no folder scores"),
        (lambda report: next(report.glob("outputs/*")).write_bytes(b"cut"), "missing or damaged"),
    ],
)
def test_reports_that_cannot_be_paired_are_refused(published, tmp_path, spoil, message):
    spoil(shutil.copytree(published / "second", tmp_path / "second"))
    refusal = published.run("ardiff", "join", tmp_path / "joined", "first", tmp_path / "second", fails=True)
    assert message in refusal.stderr and [path.name for path in tmp_path.iterdir()] == ["second"]


def test_a_reranker_is_not_replaced_under_the_rows_that_it_picked(published, tmp_path):
    with Folder(shutil.copytree(published / "both", tmp_path / "both")).params() as params:
        params["experiments"]["ranked"] = {"models": ["ardiff"], "k": [5], "reranker": "other"}
    refusal = published.run("ardiff", "join", tmp_path / "joined", tmp_path / "both", "second", fails=True)
    assert "would replace other, on which the results of ardiff" in refusal.stderr
