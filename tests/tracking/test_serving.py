"""A logged model, and DVC's own views, as their users meet them."""

import json
import re
import shutil
import sys
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import ardiff
from ardiff.core.code import files_reached
from ardiff.tracking.tracker import Tracker
from folders import Folder, free_port, wait_for

SOURCES = ["der Hund sieht die Katze", None, "die Frau, die schläft"]
REGISTER = "import mlflow, sys; mlflow.register_model(sys.argv[1], 'translator')"
PREDICT = """
import json, sys, mlflow
for uri in sys.argv[2:]:
    print(json.dumps(mlflow.pyfunc.load_model(uri).predict({"source": json.loads(sys.argv[1])})))
"""


def test_a_logged_model_holds_or_requires_all_that_generating_imports(built):
    (model,) = built.path.glob("mlruns/*/*/artifacts/model")
    parts = (built.path.glob(f"ardiff/{kind}/*.py") for kind in ("families", "samplers", "mbr/utilities"))
    names = [".".join(file.relative_to(built.path).with_suffix("").parts) for kind in parts for file in kind]
    files = files_reached(["ardiff.tracking.served", "ardiff.decoding.generator", *names], built.path)
    code = "\n".join((model / "code" / name).read_text() for name in files if name.endswith(".py"))
    imported = set(re.findall(r"^ *(?:from (?=\S+ import)|import )(\w+)", code, re.MULTILINE))
    required = set(re.findall(r"(\S+)==", (model / "requirements.txt").read_text()))
    # Only a model on a pretrained checkpoint imports transformers, and only such a model requires it.
    assert imported - sys.stdlib_module_names - {"ardiff", "transformers"} == required - {"mlflow"}


def test_a_model_is_found_by_its_name_with_the_scores_of_its_decoding(built):
    client, (run,) = built.client(), built.runs("train")
    (model,) = client.search_logged_models([run.info.experiment_id], "name = 'ardiff' and metrics.chrf > 10")
    assert (model.source_run_id, model.status) == (run.info.run_id, "READY")
    assert [output.model_id for output in client.get_run(run.info.run_id).outputs.model_outputs] == [
        model.model_id
    ]
    assert model.params["training.steps"] == "250"
    k = str(json.loads(model.tags["decoding"])["k"])
    rows = {(row["metric"], row["run_id"]): float(row["value"]) for row in built.results() if row["k"] == k}
    assert {(metric.key, metric.run_id): metric.value for metric in model.metrics} == pytest.approx(rows)
    assert len(list(built.path.glob("mlruns/**/weights.safetensors"))) == 1
    for file in built.path.glob("mlruns/*/*/artifacts/model/**/*"):
        assert file.is_dir() or str(built.path.parent).encode() not in file.read_bytes()


def post(port, content):
    request = Request(
        f"http://127.0.0.1:{port}/invocations",
        json.dumps(content).encode(),
        {"Content-Type": "application/json"},
    )
    with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
        return json.load(response)["predictions"]


@pytest.mark.slow
def test_a_registered_model_is_served_elsewhere_and_gives_generates_text(
    built, trained, tmp_path, monkeypatch
):
    def generate(**settings):
        sources = [source or "" for source in SOURCES]
        return ardiff.load(built / "out/models/ardiff", "cpu").generate(sources, **settings)

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    Tracker(trained.path, "own-data")  # which tells the store of the folder's new place
    (run,), port, first = trained.runs("train"), free_port(), generate()
    (tmp_path / "elsewhere").mkdir()
    elsewhere = Folder(tmp_path / "elsewhere")
    (elsewhere / "runs.db").symlink_to(trained / "mlflow.db")
    elsewhere.environment["MLFLOW_TRACKING_URI"] = "sqlite:///runs.db"
    elsewhere.run("python", "-c", REGISTER, run.data.tags["model_uri"])

    # The logged model follows its scores, in a folder that has moved. The registered version does not.
    moved = Folder(trained.path.rename(tmp_path / "moved"))
    (elsewhere / "runs.db").unlink()
    (elsewhere / "runs.db").symlink_to(moved / "mlflow.db")
    (moved / "out/models/ardiff/notes.md").write_text("mine")
    (moved / "parts/samplers").mkdir()
    shutil.copy(moved / "ardiff/samplers/skip.py", moved / "parts/samplers/mine.py")
    with moved.params() as params:
        params["experiments"]["main"].update(steps=[1], k=[2], samplers=["mine"])
    assert "train@ardiff" not in moved.repro("score")
    (model,) = moved.client().search_logged_models([run.info.experiment_id])
    latest = max((metric for metric in model.metrics if metric.key == "chrf"), key=lambda m: m.timestamp)
    (scores,) = json.loads((moved / "out/scores/metrics.json").read_text()).values()
    assert latest.value == scores["chrf"] and not list(moved.path.glob("mlruns/**/notes.md"))
    assert len(list(moved.path.glob("mlruns/**/weights.safetensors"))) == 2
    loaded = elsewhere.run(
        "python", "-c", PREDICT, json.dumps(SOURCES), run.data.tags["model_uri"], model.model_uri
    )
    assert (
        [json.loads(line) for line in loaded.stdout.splitlines()]
        == [generate(steps=1, k=2)] * 2
        != [first] * 2
    )

    serve = "mlflow", "models", "serve", "-m", "models:/translator/1", "--env-manager", "local"
    with elsewhere.background(*serve, "--host", "127.0.0.1", "--port", str(port)) as server:
        wait_for(lambda: server.poll() is not None or "Uvicorn running" in elsewhere.log.read_text())
        assert server.poll() is None, elsewhere.log.read_text()
        inputs = {"inputs": {"source": SOURCES}}
        assert post(port, inputs) == first
        rows = [{"source": source or None} for source in SOURCES]
        assert post(port, {"dataframe_records": rows}) == first
        assert post(port, {"inputs": {"source": [None, None]}}) == ["", ""]
        settings = {"steps": 2, "k": 3, "seed": 5, "round_every_step": False}
        assert post(port, inputs | {"params": settings}) == generate(**settings) != first


@pytest.mark.slow
def test_dvc_shows_the_main_score_and_every_curve(trained):
    table = trained.run("dvc", "metrics", "show").stdout
    (row,) = [row for row in trained.results() if (row["k"], row["metric"]) == ("5", "bleu")]
    assert table.split()[:3] == ["Path", "bleu.ardiff", "out/scores/main.json"]
    assert float(table.split()[3]) == pytest.approx(float(row["value"]), abs=0.006)

    shown = json.loads(trained.run("dvc", "plots", "show", "--json").stdout)
    points = {name: plots[0]["content"]["data"]["values"] for name, plots in shown["data"].items()}
    assert not shown.get("errors") and len(points["out/training/ardiff/loss.json"]) == 10
    assert [(p["model"], p["step"]) for p in points["out/scores/validation.json"]] == [
        ("ardiff", 125),
        ("ardiff", 250),
    ]
