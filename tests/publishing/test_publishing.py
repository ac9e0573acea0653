"""What `ardiff publish` writes for an experiment on a user's own data."""

import gzip
import re
import shutil
import socket

import pytest

from ardiff.reading.examples import read_split
from folders import Folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def published(built, tmp_path_factory):
    """The reports `open`, with its texts, and `private`, without them."""
    home = Folder(tmp_path_factory.mktemp("published"))
    folder = Folder(shutil.copytree(built.path, home / "experiment"))
    folder.run("ardiff", "publish", home / "open", "--with-texts")
    with folder.params() as params:
        corpus = params["datasets"]["own"]["corpus"]
        corpus["train"] = [str(folder / file) for file in corpus["train"]]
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
    folder.run("ardiff", "publish", home / "private")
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
