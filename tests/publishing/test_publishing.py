"""What `ardiff publish` writes for an experiment on a user's own data, and running that again."""

import gzip
import re
import shutil
import socket

import pandas as pd
import pytest

import guide
from ardiff.reading.examples import read_split
from folders import Folder

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("publishing")]
UTILITY = "parts/utilities/word_overlap.py"


@pytest.fixture(scope="module")
def published(built, tmp_path_factory):
    """The reports `open`, with its texts, and `private`, without them."""
    home = Folder(tmp_path_factory.mktemp("published"))
    folder = Folder(shutil.copytree(built.path, home / "experiment"))
    folder.run("ardiff", "publish", home / "open", "--with-texts")
    with folder.params() as params:
        corpus = params["datasets"]["own"]["corpus"]
        corpus["train"] = [str(folder / file) for file in corpus["train"]]
        params["datasets"]["own"]["mbr"] = {"utility": "word-overlap"}
        params["experiments"]["paths"] = {
            "kind": "trajectory",
            "models": ["ardiff"],
            "steps": [4],
            "sources": 1,
        }
    guide.write(folder.path, {name: guide.FILES[name] for name in (UTILITY, "parts/schedules/power.py")})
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
    said = folder.run("ardiff", "publish", home / "private")
    assert UTILITY in said.stdout and "different code" not in said.stderr
    folder.path.rename(home / "clone")
    away.rename(folder.path)
    return home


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

    assert not holding("private", texts) and "index.html" in holding("open", texts)
    for pattern in ("outputs/*", "figures/*trajectory*"):
        assert not list((published / "private").glob(pattern))
        assert list((published / "clone/reports/own-data").glob(pattern))
    private = [str(published.path), socket.gethostname().ljust(6)]  # a shorter name occurs by chance
    assert not any(holding(report, private) for report in ("open", "private"))
    for page in ("index.html", "README.md"):
        text = (published / "private" / page).read_text()
        links = re.findall(r'(?:\]\(|src="|href=")(?!https?:|#)([^)"]+)', text)
        assert links and all((published / "private" / link).is_file() for link in links)
    assert not (published / "clone/mlflow.db").exists()
    assert "--with-texts" in published.run("ardiff", "rescore", "private", fails=True).stderr


def test_a_rerun_with_the_authors_data_gives_identical_scores(published, corpus, tmp_path):
    report, again = published / "private", Folder(tmp_path / "again")
    assert [file.relative_to(report).as_posix() for file in report.rglob("*.py")] == [UTILITY]
    said = Folder(tmp_path).run("ardiff", "init", "again", "--from", report)
    assert f"again/{UTILITY}" in said.stderr and "again/data/train/pairs.jsonl" in said.stderr
    assert "OMP_NUM_THREADS=1 " in said.stdout and not again.run("git", "status", "--short").stdout
    (again / "data/train").mkdir()
    shutil.copy(corpus, again / "data/train")
    again.repro()

    def verdicts():
        return pd.read_csv(again / "reports/own-data/tables/own-test-published.csv").Verdict.tolist()

    assert verdicts() == ["identical"] * len(pd.read_csv(report / "results.csv"))
    assert "not the published ones" not in (again / "reports/own-data/README.md").read_text()
    again.edit("data/published/results.csv", f",{again.results()[0]['value']},", ",1.5,")
    again.edit("ardiff/cli/app.py", "The command table.", "Mine.")
    assert again.repro() == ["plan", "report"] and verdicts()[0] == "different, with no known spread"
    said = again.run("ardiff", "publish", tmp_path / "mixed", "--without-parts").stderr
    assert "come from different code" in said and re.search(r"edited \(\w+\): this report\.", said)
    assert not any((tmp_path / "mixed" / name).exists() for name in ("parts", "tables"))
    assert "different, with no known spread" in (tmp_path / "mixed/README.md").read_text()
