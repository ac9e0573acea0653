"""MLflow, which nothing else imports. Runs are found by a fingerprint, so logging twice makes one run."""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from ardiff import __version__
from ardiff.core.errors import Paused, UserError
from ardiff.tracking.provenance import provenance
from ardiff.tracking.store import ARTIFACTS, DATABASE, HOME_TAG, ready_store

# Before MLflow is imported. With its own retries, a dead server takes four minutes to fail.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")  # or a model takes the folder's pyproject.toml along

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

# It logs tracebacks for the errors that it also raises, and those we explain.
logging.getLogger("mlflow").setLevel(logging.CRITICAL)

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_FOR_FILES = os.environ.get(_TIMEOUT, "600")
os.environ.setdefault(_TIMEOUT, "5")


FINGERPRINTED_BY = "fingerprint_version"


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[Param]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield Param(f"{prefix}{key}", str(value))


def _process_tag(process: psutil.Process) -> str:
    return f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"


def _has_died(tag: str) -> bool:
    host, pid, _ = tag.rsplit(" ", 2)
    with suppress(psutil.Error):
        process = psutil.Process(int(pid))
        if _process_tag(process) == tag and process.status() != psutil.STATUS_ZOMBIE:
            return False
    return host == socket.gethostname()


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            parts = urlsplit(uri)
            where = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without a password
            problem = (
                f"MLflow at {where} does not answer or refuses ({getattr(error, 'error_code', 'database')})."
            )
            remedy = "Start it, or unset MLFLOW_TRACKING_URI to log to this folder; then run `dvc repro`."
        else:
            problem = f"mlflow.db cannot be used ({str(error).splitlines()[0]})."
            remedy = "Free some disk space, or move the file away; then run `dvc repro`."
        raise UserError(f"{problem} {remedy}") from None


@contextmanager
def storing_files() -> Iterator[None]:
    """The short timeout that finds a dead server would also end the upload of a large file."""
    short, os.environ[_TIMEOUT] = os.environ[_TIMEOUT], _SECONDS_FOR_FILES
    try:
        yield
    except (MlflowException, OSError):
        raise
    except Exception as error:
        remedy = "Install its client library and check its credentials; then run `dvc repro`."
        raise UserError(f"MLflow's artifact store cannot be written to ({error}). {remedy}") from None
    finally:
        os.environ[_TIMEOUT] = short


class Tracker:
    """One named experiment, in MLFLOW_TRACKING_URI or else in the store that a bare `mlflow ui` opens."""

    def __init__(self, home: Path, experiment: str, made_here: bool = True) -> None:
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        self.database = None if uri else home / DATABASE
        with explained_failures():
            self.client = MlflowClient(
                uri or ready_store(home, lambda new: MlflowClient(new).search_experiments())
            )
            self.experiment_id = self._experiment(experiment, None if uri else home.resolve())
            for run in self.search("attributes.status = 'RUNNING'"):
                if "process" in run.data.tags and _has_died(run.data.tags["process"]):
                    self.end(run.info.run_id, "KILLED")
        self._tags = provenance() if made_here else {}

    def _experiment(self, wanted: str, home: Path | None) -> str:
        name, number = wanted, 1
        # A deleted experiment keeps its name, and restoring it would bring back what the user threw away.
        while (found := self.client.get_experiment_by_name(name)) and found.lifecycle_stage != "active":
            number += 1
            name = f"{wanted} ({number})"
        if found:
            return found.experiment_id
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            if home is None:
                return self.client.create_experiment(name, tags=tags)
            artifacts = (home / ARTIFACTS / wanted).as_uri()
            return self.client.create_experiment(name, artifacts, tags | {HOME_TAG: home.as_uri()})
        except MlflowException:
            if found := self.client.get_experiment_by_name(name):  # another pipeline was quicker
                return found.experiment_id
            raise

    def search(self, condition: str) -> list[Run]:
        """Newest first."""
        return self.client.search_runs([self.experiment_id], condition)

    def find(self, fingerprint: str) -> Run | None:
        return next(iter(self.search(f"tags.fingerprint = '{fingerprint}'")), None)

    def finished(self, fingerprint: str) -> str | None:
        run = self.find(fingerprint)
        return run.info.run_id if run and run.info.status == "FINISHED" else None

    def start(
        self,
        name: str,
        fingerprint: str,
        parameters: Mapping[str, Any],
        tags: Mapping[str, str],
        anew: bool = False,
    ) -> str:
        """Begin a run, or take it up again. Work done `anew` leaves a finished run alone."""
        tags = {**tags, "process": _process_tag(psutil.Process())}
        run = self.find(fingerprint)
        if run and not (anew and run.info.status == "FINISHED"):
            self.client.update_run(run.info.run_id, "RUNNING")
            self.client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()])
        else:
            tags = {**self._tags, **tags, "fingerprint": fingerprint, FINGERPRINTED_BY: __version__}
            run = self.client.create_run(self.experiment_id, tags=tags, run_name=name)
        if not run.data.params and "data_hash" in tags and "dataset" in parameters:
            self._log_input(run.info.run_id, parameters, tags["data_hash"])
        if missing := [param for param in flatten(parameters) if param.key not in run.data.params]:
            self.client.log_batch(run.info.run_id, params=missing)
        return run.info.run_id

    def _log_input(self, run_id: str, parameters: Mapping[str, Any], digest: str) -> None:
        name = parameters["dataset"]
        dataset = Dataset(name, digest, "local", json.dumps({"uri": f"out/data/{name}"}))
        context = InputTag("mlflow.data.context", parameters.get("split", "train"))
        inputs = [DatasetInput(dataset, [context])]
        try:
            self.client.log_inputs(run_id, inputs)
        except MlflowException:  # another stage added the data set between MLflow's look and its write
            self.client.log_inputs(run_id, inputs)

    def link_to_training(self, run_id: str) -> dict[str, str]:
        """Tags for a run that scores the model of this one."""
        note = f"[Training run](#/experiments/{self.experiment_id}/runs/{run_id})"
        return {"training_run_id": run_id, "mlflow.note.content": note}

    def log(self, run_id: str, metrics: Mapping[int, Mapping[str, float]]) -> None:
        """Values by step and name."""
        now = int(time.time() * 1000)
        values = [Metric(key, value, now, step) for step in metrics for key, value in metrics[step].items()]
        self.client.log_batch(run_id, values)

    def log_once(self, run_id: str, step: int, metrics: Mapping[str, float]) -> None:
        """Without those that the run has already, as it may after a kill."""
        logged = self.client.get_run(run_id).data.metrics
        self.log(run_id, {step: {key: value for key, value in metrics.items() if logged.get(key) != value}})

    def history(self, run_id: str) -> dict[int, dict[str, float]]:
        """The latest values, by step and name."""
        metrics: dict[int, dict[str, float]] = {}
        for name in sorted(self.client.get_run(run_id).data.metrics):
            for point in sorted(self.client.get_metric_history(run_id, name), key=lambda p: p.timestamp):
                metrics.setdefault(point.step, {})[name] = point.value
        return metrics

    def log_samples(self, run_id: str, samples: list[dict[str, str]], file: str = "samples.txt") -> None:
        blocks = ("".join(f"{key + ':':11}{text}\n" for key, text in sample.items()) for sample in samples)
        with storing_files():
            self.client.log_text(run_id, "\n".join(blocks), file)

    def log_folder(self, run_id: str, folder: Path) -> None:
        with storing_files():
            self.client.log_artifacts(run_id, str(folder))

    def end(self, run_id: str, status: str) -> None:
        self.client.set_terminated(run_id, status)

    def fail(self, run_id: str, error: BaseException) -> None:
        with suppress(Exception):
            self.end(run_id, "KILLED" if isinstance(error, KeyboardInterrupt | Paused) else "FAILED")

    @contextmanager
    def ending(self, run_id: str) -> Iterator[str]:
        """Give the run the status that the block earns."""
        try:
            yield run_id
        except BaseException as error:
            self.fail(run_id, error)
            raise
        self.end(run_id, "FINISHED")
