"""A user's files among the pipeline's: which inputs are refused or watched, and what a stage removes."""

import json
import os
import shutil
from pathlib import Path

import pytest
from dvc.fs import localfs
from dvc.ignore import DvcIgnoreFilter

from ardiff.core.errors import UserError
from ardiff.core.files import write_text
from ardiff.pipeline.checks import hash_inputs
from ardiff.pipeline.ignore_files import add_ignore_patterns
from ardiff.pipeline.inputs import link_inputs_elsewhere, refuse_own_outputs
from ardiff.pipeline.own_files import clear_model, clear_outputs, clear_pools, clear_report, replace_report
from ardiff.pipeline.params import Params

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/30092f7"


@pytest.fixture(autouse=True)
def experiment(tmp_path, monkeypatch):
    (tmp_path / "experiment/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "experiment")


def params(model=None, **dataset):
    content = {
        "preset": "p",
        "datasets": {"d": {"corpus": {}} | dataset},
        "models": {"a": {"dataset": "d"}, "b": {"dataset": "d"} | (model or {})},
        "experiments": {"main": {"models": ["*"]}},
    }
    return Params.parse(content, "params.yaml")


def files(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def write(folder, *names):
    for name in names:
        write_text(Path(folder, name), name)


@pytest.mark.parametrize(
    ("key", "given"),
    [
        ("models.b.start", {"model": {"start": "out/models/b"}}),
        ("models.b.start", {"model": {"start": "out/models/a/"}}),
        ("models.b.start", {"model": {"start": "data/../../experiment/out/models/b"}}),
        ("models.b.imported", {"model": {"imported": "data/link"}}),
        ("models.b.imported", {"model": {"imported": "data/links"}}),
        ("models.b.checkpoint", {"model": {"checkpoint": {"name": "out/models/b/checkpoint"}}}),
        ("datasets.d.outside.x", {"outside": {"x": {"test": "out/outputs/a/test-k1.txt"}}}),
        (
            "datasets.d.corpus.train",
            {"corpus": {"name": "files", "train": ["data/s", "out/data/d/train.jsonl"]}},
        ),
        ("datasets.d.corpus.tests.more", {"corpus": {"tests": {"more": "reports/p/results.csv"}}}),
    ],
)
def test_an_input_that_the_run_would_replace_is_refused(key, given):
    write("out/models/b", "checkpoint/config.json")
    Path("data/link").symlink_to(Path("out/models/b").absolute())
    Path("data/links").mkdir()
    Path("data/links/config.json").symlink_to("../../out/models/b/checkpoint/config.json")
    with pytest.raises(UserError, match=rf"params.yaml: {key}: .*Copy it into data/"):
        refuse_own_outputs(params(**given))


def test_only_the_inputs_that_dvc_does_not_see_get_links():
    shutil.copytree(RELEASED / "models/ardiff", "out/models/gone")
    write(".", "data/in.csv", "../out.csv", "../far/x.txt", "out/models/gone/card.md")
    Path("data/far").symlink_to("../../far")  # DVC does not follow a link to a folder
    corpus = {"name": "files", "train": "data/in.csv", "test": "../out.csv"}
    given = params({"start": "out/models/gone"}, corpus=corpus, outside={"x": "data/far/x.txt"})
    refuse_own_outputs(given)
    link_inputs_elsewhere(given)
    linked = {os.path.relpath(link.resolve()) for link in Path(".elsewhere").glob("[0-9]*")}
    model = {f"out/models/gone/{name}" for name in files(RELEASED / "models/ardiff")}
    assert linked == {"../out.csv", "../far/x.txt", *model}
    assert hash_inputs([Path("out/models/gone")], "") == hash_inputs([RELEASED / "models/ardiff"], "")
    link_inputs_elsewhere(params())
    assert os.listdir(".elsewhere") == [".gitignore"]  # noqa: PTH208


def test_dvc_sees_every_stored_file_and_none_of_the_users_and_clearing_leaves_just_those():
    for name in ("models", "pools", "outputs", "tokens", "data"):
        shutil.copytree(RELEASED / name, Path("out", name))
    stored = files("out")
    own = {
        f"{folder}/{name}"
        for folder in {str(Path(f).parent) for f in stored if f.count("/") < 3}
        for name in ("notes.md", "mine.json", "mine.txt")
    }
    own |= {"models/t5/old/weights.safetensors", "models/t5/decoding.json"}
    write("out", *own)
    add_ignore_patterns(Path())
    assert Path(".dvcignore").read_text() == (ROOT / ".dvcignore").read_text()
    seen = DvcIgnoreFilter(localfs, str(Path.cwd())).find(localfs, str(Path("out").absolute()))
    assert {os.path.relpath(path, "out") for path in seen} == stored

    write(
        "out",
        *(
            copies := {
                "models/t5/checkpoint/notes.md",
                "outputs/copy/test-beam-k1.txt",
                "pools/t5/test-copy.jsonl",
            }
        ),
    )
    for model in os.listdir("out/models"):  # noqa: PTH208
        clear_model(Path("out/models", model))
        clear_pools(Path("out/pools", model))
    clear_outputs(Path("out/outputs"))
    assert {name for name in files("out") - own - copies if not name.startswith(("tokens", "data"))} == {
        "outputs/seconds.json"
    }
    assert files("out") >= own | copies


def test_a_report_removes_only_what_it_wrote_last_time():
    write("first", "index.html", "tables/a.csv", "figures/a.png")
    write("second", "index.html", "tables/b.csv")
    report = Path("reports/p")
    replace_report(report, Path("first"))
    write(".", "params.yaml", "reports/p/notes.md", "reports/p/tables/mine.csv")
    replace_report(report, Path("second"))
    assert files(report) == {".files.json", "index.html", "tables/b.csv", "notes.md", "tables/mine.csv"}
    listing = json.loads((report / ".files.json").read_text())
    listing["files"].append("../../params.yaml")
    (report / ".files.json").write_text(json.dumps(listing))
    clear_report(report)
    assert files(report) == {"notes.md", "tables/mine.csv"} and Path("params.yaml").exists()
