"""What `publish` leaves out. tests/publishing/test_publishing.py searches a whole published report."""

from pathlib import Path

import pytest

from ardiff.pipeline.params import Params
from ardiff.publishing.privacy import Places, without_own_texts
from ardiff.results.scores import Results, Trajectory

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "Jo Doe"
    (home / "trial/data").mkdir(parents=True)
    (home / "trial/data/a.csv").touch()
    monkeypatch.chdir(home / "trial")
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("{home}/trial/data/a.csv", "data/a.csv"),
        ("../trial/data/a.csv", "data/a.csv"),
        ("{home}/my files/b.csv", "data/elsewhere/b.csv"),
        ("~/t5/", "data/elsewhere/t5"),
        ("~nobody-here/b.csv", "data/elsewhere/b.csv"),
        ("../../Jo Doe/b.csv", "data/elsewhere/b.csv"),
        ("/b.csv", "data/elsewhere/b.csv"),
        ("C:\\Users\\jo\\b.csv", "data/elsewhere/b.csv"),
        ("{home}", "data/elsewhere/home"),
        ("no Java in /opt/jo/bin (or {home}/java)", "no Java in data/elsewhere/bin (or data/elsewhere/java)"),
        ("data/a.csv", "data/a.csv"),
        ("google-t5/t5-small", "google-t5/t5-small"),
        (
            "see https://example.org/a/b, and/or 1 / 2 of </s>",
            "see https://example.org/a/b, and/or 1 / 2 of </s>",
        ),
    ],
)
def test_a_path_says_nothing_of_this_machine(home, written, published):
    assert Places().hidden({"key": [written.format(home=home)]}) == {"key": [published]}


def test_namesakes_stay_apart_and_texts_stay_whole(home):
    content = {"train": ["/de/x.txt", "/en/x.txt"], "valid": "/de/x.txt", "samples": ["ls /usr/bin"]}
    assert Places().hidden(content) == {
        "train": ["data/elsewhere/x.txt", "data/elsewhere/2/x.txt"],
        "valid": "data/elsewhere/x.txt",
        "samples": ["ls /usr/bin"],
    }


@pytest.mark.parametrize(("traced", "kept"), [("test", 1), ("mine", 0)])
def test_a_public_data_set_keeps_all_but_its_further_test_sets(traced, kept):
    results = Results.read(RELEASED / "ce92603/scores")
    row = results.results[0]
    path = Trajectory(model=row.model, source="a", reference="b", steps=[], tokens=[], logits=[], run_id="")
    rows = [row, row.model_copy(update={"split": "test-mine"})]
    params = {
        "preset": "p",
        "datasets": {row.dataset: {"corpus": {"tests": {"mine": "data/mine.csv"}}}},
        "models": {row.model: {"dataset": row.dataset}},
        "experiments": {"paths": {"kind": "trajectory", "models": ["*"], "split": traced}},
    }
    results = results.model_copy(update={"results": rows, "trajectories": [path]})
    left = without_own_texts(results, Params.parse(params, "params"))
    assert left.results[0] == row and row.samples and len(left.trajectories) == kept
    assert left.results[1].withheld and not left.results[1].samples
