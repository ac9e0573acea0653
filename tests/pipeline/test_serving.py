"""A logged model, and DVC's own views, as their users meet them."""

import json
import re
import sys
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from ardiff.core.code import files_reached
from folders import Folder, free_port, wait_for

SOURCES = ["der Hund sieht die Katze", "", "die Frau, die schläft"]
REGISTER = "import mlflow, sys; mlflow.register_model(sys.argv[1], 'translator')"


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


def post(port, content):
    request = Request(
        f"http://127.0.0.1:{port}/invocations",
        json.dumps(content).encode(),
        {"Content-Type": "application/json"},
    )
    with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
        return json.load(response)["predictions"]


@pytest.mark.slow
def test_a_registered_model_is_served_elsewhere_and_gives_generates_text(trained, tmp_path):
    def generate(*options):
        text = "".join(f"{source}\n" for source in SOURCES).encode()
        return trained.run(
            "ardiff", "generate", "out/models/ardiff", *options, input=text
        ).stdout.splitlines()

    trained.repro("--force", "--single-item", "score")  # which tells the store of the folder's new place
    (run,), port = trained.runs("train"), free_port()
    (tmp_path / "elsewhere").mkdir()
    elsewhere = Folder(tmp_path / "elsewhere")
    (elsewhere / "runs.db").symlink_to(trained / "mlflow.db")
    elsewhere.environment["MLFLOW_TRACKING_URI"] = "sqlite:///runs.db"
    elsewhere.run("python", "-c", REGISTER, run.data.tags["model_uri"])
    serve = "mlflow", "models", "serve", "-m", "models:/translator/1", "--env-manager", "local"
    with elsewhere.background(*serve, "--host", "127.0.0.1", "--port", str(port)) as server:
        wait_for(lambda: server.poll() is not None or "Uvicorn running" in elsewhere.log.read_text())
        assert server.poll() is None, elsewhere.log.read_text()
        inputs = {"inputs": {"source": SOURCES}}
        assert post(port, inputs) == generate()
        chosen = post(port, inputs | {"params": {"steps": 2, "k": 3, "seed": 5}})
    assert chosen == generate("--steps", "2", "--k", "3", "--seed", "5") != generate()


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
