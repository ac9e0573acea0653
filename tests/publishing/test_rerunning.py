"""`ardiff init --from`. tests/publishing/test_publishing.py runs such an experiment."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from ardiff.cli.app import app
from ardiff.core.errors import UserError
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from folders import Folder

REPORTS = sorted(file.parent for file in Path(__file__).parents[2].glob("reports/*/runs.json"))
(QUICK,) = (report for report in REPORTS if report.name == "multi30k-quick")


@pytest.fixture
def init(tmp_path, monkeypatch):
    """In this process, and without the code, git or DVC. Returns the warnings."""
    monkeypatch.setattr("ardiff.experiment.scaffold._put_under_version_control", lambda *_, **__: None)
    monkeypatch.setattr("ardiff.experiment.scaffold.copy_code", lambda _: None)
    monkeypatch.chdir(tmp_path)

    def run(report, *options):
        arguments = ["init", ".", "--from", str(report), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stderr

    return run


@pytest.fixture
def report(tmp_path):
    for name in ("params.yaml", "results.csv", "runs.json"):
        (tmp_path / "report").mkdir(exist_ok=True)
        shutil.copy(QUICK / name, tmp_path / "report")
    return Folder(tmp_path / "report")


def planned_rows():
    return {cell.name for cell in Plan(Params.read(Path("params.yaml"))).jobs()["score"].settings.cells}


def published_rows(report):
    rows = pd.read_csv(report / "results.csv").query("origin == 'measured'")
    return set(rows.name[~rows.kinds.isin(["baseline", "outside"])])


@pytest.mark.parametrize("published", REPORTS, ids=lambda report: report.name)
def test_each_published_report_plans_its_own_rows(init, published):
    init(published)
    assert planned_rows() == published_rows(published)


def test_models_narrows_a_report(init):
    assert not init(QUICK, "--models", "transformer")
    assert planned_rows() == {row for row in published_rows(QUICK) if row.startswith("transformer/")}


def test_code_is_copied_and_named_but_not_run(init, report):
    names = ["families/mine.py", "families/\x1b[2J.py", ".git/config", "families/__pycache__/mine.pyc"]
    for name in names:
        (report / "parts" / name).parent.mkdir(parents=True, exist_ok=True)
        (report / "parts" / name).write_text("open('ran', 'w')")
    report.edit("params.yaml", "family: transformer", "family: mine")
    said = init(report.path, "--models", "transformer")
    assert "brings Python code" in said and "parts/families/mine.py" in said and "\x1b" not in said
    assert {file for file in Path("parts").rglob("*") if file.is_file()} == {
        Path("parts", n) for n in names[:2]
    }
    assert said.count("warning") == 1 and not Path("ran").exists()


def test_what_a_report_lacks_is_named_and_its_authors_machines_are_dropped(init, report, monkeypatch):
    monkeypatch.setenv("ARDIFF_DATA_DIR", "copies")
    with report.params() as params:
        params["runtime"].update(device="cuda", processes=8)
        params["datasets"]["multi30k"]["corpus"] = {"name": "files", "train": "data/elsewhere/a.csv"}
        params["datasets"]["news"] = {"corpus": {"name": "iwslt14-de-en", "part": True}}
        params["models"]["t5"] = {"dataset": "news", "family": "pretrained", "checkpoint": "data/t5"}
        params["models"]["back"] = {"dataset": "news", "timestep_function": "inside-out"}
    said = init(report.path)
    assert "data/elsewhere/a.csv and data/t5" in said and "$ARDIFF_DATA_DIR/iwslt14-part" in said
    assert "parts/timesteps/inside_out.py" in said and "Python code" not in said
    runtime = Params.read(Path("params.yaml")).runtime
    assert (runtime.device, runtime.processes) == ("auto", 1)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda report: (report / "params.yaml").unlink(), [], "has no params.yaml"),
        (lambda report: (report / "results.csv").write_text("a,b\n"), [], "results.csv is damaged"),
        (lambda report: (report / "runs.json").write_text("{"), [], "runs.json is not valid JSON"),
        (lambda report: (report / "parts").symlink_to(report.path.parent), [], "parts is a link"),
        (id, ["--models", "transformers"], "Did you mean 'transformer'"),
        (id, ["--preset", "demo"], "no other option but --models"),
    ],
)
def test_a_mistake_is_named_and_makes_nothing(init, report, spoil, options, message):
    spoil(report)
    with pytest.raises(UserError, match=message):
        init(report.path, *options)
    assert [path.name for path in Path().iterdir()] == ["report"]
