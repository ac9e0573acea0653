"""Real MLflow stores and servers, on the loopback interface."""

import json
import shutil
import socket
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import metadata
from threading import Thread
from urllib.request import ProxyHandler, build_opener

import pytest
from sqlalchemy import Engine, event

from ardiff.core.commit import running_code
from ardiff.results.scores import Results
from ardiff.tracking.reports import log_report
from ardiff.tracking.scores import log_baseline, log_result
from ardiff.tracking.step_curves import log_step_curves
from ardiff.tracking.tracker import Tracker
from ardiff.tracking.training import TrainingRun
from folders import Folder, free_port, stop, wait_for


def get(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return response.read()


@contextmanager
def ui(folder, port):
    """A bare `mlflow ui`, with as few processes as it can have."""
    server = Folder(folder)
    server.environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with server.background("mlflow", "ui", "--port", str(port), "--workers", "1") as process:
        wait_for(lambda: get(f"http://127.0.0.1:{port}/health"))
        yield process


def test_every_training_and_configuration_is_a_run(built):
    client, (training,), scored = built.client(), built.runs("train"), built.runs("score")
    assert client.get_experiment(training.info.experiment_id).name == "own-data"
    assert (training.info.run_name, training.data.params["training.steps"]) == ("train ardiff", "250")
    assert [point.step for point in client.get_metric_history(training.info.run_id, "valid_bleu")] == [
        125,
        250,
    ]
    commit = built.run("git", "rev-parse", "HEAD").stdout.strip()
    for run in (training, *scored):
        assert run.info.status == "FINISHED" and client.list_artifacts(run.info.run_id)
        assert run.data.tags["mlflow.source.git.commit"] == commit
        (given,) = run.inputs.dataset_inputs
        assert given.dataset.digest == run.data.tags["data_hash"] == training.data.tags["data_hash"]
        assert run.data.tags["uncommitted"] == "params.yaml"
    for run in (training, *scored, *built.runs("report")):
        assert run.data.tags["ardiff_commit"] == (running_code()["commit"] or "unknown") != commit
    for tags, prefix in [(training.data.tags, ""), (scored[0].data.tags, "decoding/")]:
        assert tags[f"{prefix}hardware"].endswith(", 1 thread")
        assert tags[f"{prefix}torch_version"] == metadata.version("torch")
    assert {run.data.tags["kind"] for run in scored} == {"main"}
    by_id = {run.info.run_id: run.data for run in scored}
    for row in built.results():
        run = by_id[row["run_id"]]
        assert run.metrics[row["metric"]] == pytest.approx(float(row["value"]))
        assert run.metrics["nfe"] == int(run.params["steps"]) * int(run.params["k"]) == int(row["nfe"])
        assert run.tags["training_run_id"] == training.info.run_id and run.metrics["seconds"] > 0
    (report,) = built.runs("report")
    assert "index.html" in [file.path for file in client.list_artifacts(report.info.run_id)]


@pytest.fixture
def tracker(built, tmp_path, monkeypatch):
    """Of an empty experiment. Copying a store is quicker than making one."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    shutil.copy(built / "mlflow.db", tmp_path)
    return Tracker(tmp_path, "other", made_here=False)


@pytest.mark.parametrize("table", ["experiments", "datasets"])
def test_two_stages_at_once_share_a_new_experiment_and_data_set(tracker, table):
    def start(name):
        own = Tracker(tracker.database.parent, "new", made_here=False)
        return own.start(name, name, {"dataset": "own"}, {"data_hash": "abc"})

    waiting, run_ids = ["quicker"], []

    def overtake(connection, cursor, statement, *_):  # MLflow has just looked, and found no such row
        if statement.startswith(f"INSERT INTO {table} ") and waiting:
            run_ids.append(start(waiting.pop()))

    event.listen(Engine, "before_cursor_execute", overtake)
    try:
        run_ids.append(start("slower"))
    finally:
        event.remove(Engine, "before_cursor_execute", overtake)
    quicker, slower = map(tracker.client.get_run, run_ids)
    assert quicker.info.experiment_id == slower.info.experiment_id
    for run in (quicker, slower):
        assert [(one.dataset.name, one.dataset.digest) for one in run.inputs.dataset_inputs] == [
            ("own", "abc")
        ]


def test_an_earlier_releases_runs_are_not_logged_again(tracker, built):
    results = Results.read(built / "out/scores")
    (model,), (dataset,) = results.models.values(), results.datasets.values()

    def log(bleu, decoding):
        training = TrainingRun(tracker, "ardiff", f"code {bleu}", {"seed": 0}, dataset.data_hash, anew=False)
        tracker.end(training.run_id, "KILLED")
        rows = [results.results[0].model_copy(update={"steps": n, "name": f"in {n}"}) for n in (2, 4)]
        ids = [log_result(tracker, row, {"bleu": bleu}, decoding, model, dataset) for row in rows]
        log_step_curves(tracker, ids)
        log_baseline(tracker, results.baselines[0], {"bleu": bleu}, dataset)
        cited = [row.model_copy(update={"run_id": id}) for row, id in zip(rows, ids, strict=True)]
        log_report(tracker, built / "out/scores", results.model_copy(update={"results": cited}))
        runs = {run.info.run_id: run.data for run in tracker.search("")}
        for id in runs:  # as an earlier release would have left them
            tracker.client.set_tag(id, "fingerprint", id)
            tracker.client.set_tag(id, "fingerprint_version", "0.1")
        return runs

    first = log(1.0, {"seed": 0})
    assert len(first) == 6 and log(1.0, {"seed": 0, "new_setting": 1}).keys() == first.keys()
    corrected = log(2.0, {"seed": 0, "new_setting": 1})
    assert corrected.keys() == first.keys()
    assert {
        value for run in corrected.values() for value in map(run.metrics.get, ["bleu", "bleu_by_steps"])
    } == {2.0, None}
    # Other settings with other scores are other runs, with a curve and a report of their own.
    assert len(log(3.0, {"seed": 0, "new_setting": 1, "max_length": 5})) == 10


def test_a_file_may_take_longer_to_store_than_a_server_to_answer(tracker, monkeypatch):
    stored = []

    class Slow(BaseHTTPRequestHandler):
        def do_PUT(self):
            stored.append(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep(1.5)
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")  # in place of ardiff's own five seconds
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Slow) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        files = f"http://127.0.0.1:{server.server_port}/api/2.0/mlflow-artifacts/artifacts/slow"
        run = tracker.client.create_run(tracker.client.create_experiment("slow", files))
        tracker.log_samples(run.info.run_id, [{"source": "a"}])
        server.shutdown()
    assert [content.split() for content in stored] == [[b"source:", b"a"]]


@pytest.mark.parametrize("listens", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_unreachable_server_stops_the_first_stage(trained, listens):
    trained.edit("params.yaml", "steps: 250", "steps: 200")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        address = f"127.0.0.1:{dead.getsockname()[1]}"
        trained.environment["MLFLOW_TRACKING_URI"] = f"http://me:secret@{address}"
        done = trained.run("dvc", "repro", fails=True)
    assert f"MLflow at http://{address} does not answer" in done.stderr and "secret" not in done.stderr
    assert done.stdout.count("Running stage") == 1


@pytest.mark.slow
def test_a_server_lost_in_training_costs_nothing(untrained, built, tmp_path):
    (tmp_path / "server").mkdir()
    port = free_port()
    untrained.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    with ui(tmp_path / "server", port) as server, untrained.background("dvc", "repro", "train") as training:
        wait_for(untrained.checkpoints)
        stop(server)
        assert training.wait(200) == 0
    assert "Training goes on" in untrained.log.read_text() and untrained.weights() == built.weights()
    with ui(tmp_path / "server", port):
        assert "train@ardiff" not in untrained.repro()
        (run,) = untrained.runs("train")
        losses = untrained.client().get_metric_history(run.info.run_id, "loss")
        (model,) = untrained.client().search_logged_models([run.info.experiment_id])
        weights = (
            f"http://127.0.0.1:{port}/api/2.0/mlflow-artifacts/artifacts/{{}}/data/ardiff/weights.safetensors"
        )
        for place in (model.artifact_location, f"{run.info.artifact_uri}/model"):
            assert get(weights.format(place.partition(":/")[2])) == built.weights()
    assert run.info.status == "FINISHED" and [point.step for point in losses] == list(range(25, 251, 25))


@pytest.mark.slow
def test_a_ui_opened_first_shows_the_runs(storeless):
    with ui(storeless.path, port := free_port()):
        storeless.repro("train")
        (run,) = storeless.runs("train")
        shown = json.loads(get(f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={run.info.run_id}"))
        samples = get(
            f"http://127.0.0.1:{port}/get-artifact?run_id={run.info.run_id}&path=samples/step-0000250.txt"
        )
    assert shown["run"]["info"]["status"] == "FINISHED" and samples.startswith(b"source:")


@pytest.mark.slow
def test_a_first_run_killed_while_it_makes_the_store(storeless):
    with storeless.background("dvc", "repro"):
        wait_for(lambda: any(path.name == "mlflow.db.new-journal" for path in storeless.path.iterdir()))
    assert not (storeless / "mlflow.db").exists()
    storeless.repro("train")
    assert storeless.statuses() == ["FINISHED"]


@pytest.mark.slow
def test_two_pipelines_at_once_share_a_new_store(storeless):
    with storeless.params() as params:
        params["models"]["genie"] = {"dataset": "own", "family": "genie"}
    storeless.repro("tokenize")
    with storeless.background("dvc", "repro", "--single-item", "train@ardiff") as first:
        wait_for(
            lambda: "Running stage" in storeless.log.read_text() and (storeless / "mlflow.db.new").exists()
        )
        storeless.repro("--single-item", "train@genie")
        assert first.wait(200) == 0
    assert storeless.statuses() == ["FINISHED"] * 2


@pytest.mark.slow
def test_a_deleted_experiment_stays_deleted_and_a_new_one_is_filled(trained):
    client = trained.client()
    client.delete_experiment(client.get_experiment_by_name("own-data").experiment_id)
    trained.repro("--force", "--downstream", "score")
    assert {experiment.name for experiment in client.search_experiments()} == {"Default", "own-data (2)"}
    assert [len(trained.runs(stage)) for stage in ("train", "score", "report")] == [1, 2, 1]


@pytest.mark.slow
def test_an_artifact_store_without_a_client_costs_no_training(untrained, built, tmp_path):
    untrained.environment["MLFLOW_TRACKING_URI"] = (
        f"sqlite:///{shutil.copy(untrained / 'mlflow.db', tmp_path)}"
    )
    client = untrained.client()
    client.rename_experiment(client.get_experiment_by_name("own-data").experiment_id, "old")
    client.create_experiment("own-data", f"sftp://127.0.0.1:{free_port()}/runs")
    assert "artifact store cannot be written to" in untrained.run("dvc", "repro", fails=True).stderr
    assert untrained.weights() == built.weights()


@pytest.mark.slow
def test_training_again_from_the_start_is_a_new_run(trained):
    shutil.rmtree(trained / ".work")
    trained.repro("--force", "--single-item", "train@ardiff")
    assert trained.statuses() == ["FINISHED"] * 2
