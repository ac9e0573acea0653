"""Driving an experiment folder with the real commands."""

import csv
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from ruamel.yaml import YAML

# Pipelines share the cores with other tests, and never a developer's own MLflow server.
# Without bytecode files, every stage would compile the package anew.
_LEFT_OUT = ("MLFLOW_", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(_LEFT_OUT)} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DVC_NO_ANALYTICS": "true",
    "no_proxy": "127.0.0.1",
}


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def stop(process, how=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)
    return process.wait(60)


class Folder:
    def __init__(self, path):
        self.path, self.environment = path, dict(ENVIRONMENT)

    def __truediv__(self, name):
        return self.path / name

    def run(self, *command, fails=False, **options):
        """The finished process. A failure must be a message, never a traceback."""
        options = {"cwd": self.path, "env": self.environment, "capture_output": True, "input": b""} | options
        done = subprocess.run(command, timeout=1200, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def repro(self, *arguments):
        """The stages that ran. `self.said` has all that they printed."""
        done = self.run("dvc", "repro", *arguments)
        self.said = done.stdout + done.stderr
        return re.findall(r"Running stage '(.*)'", done.stdout)

    @contextmanager
    def background(self, *command):
        """A process group of its own, as a terminal gives a command. It prints to `self.log`."""
        self.log = self.path.parent / f"{self.path.name}-{time.monotonic_ns()}.log"
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.path,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            stop(process)

    @contextmanager
    def params(self):
        yaml = YAML()
        content = yaml.load(self / "params.yaml")
        yield content
        yaml.dump(content, self / "params.yaml")

    def edit(self, file, old, new):
        text = (self / file).read_text()
        assert old in text
        (self / file).write_text(text.replace(old, new))

    def add_own_files(self, *names):
        """Returns a check that they are all still there."""
        for name in names:
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_text(name)
        return lambda: all((self / name).read_text() == name for name in names)

    def results(self, baselines=False):
        """The rows of the models, or else those of the trivial baselines and the outside systems."""
        (file,) = self.path.glob("reports/*/results.csv")
        with file.open(newline="", encoding="utf-8") as rows:
            return [
                row for row in csv.DictReader(rows) if (row["kinds"] in ("baseline", "outside")) == baselines
            ]

    def scores(self):
        return {(row["name"], row["metric"]): row["value"] for row in self.results()}

    def weights(self, model="ardiff"):
        return (self / f"out/models/{model}/weights.safetensors").read_bytes()

    def checkpoints(self):
        return sorted(self.path.glob(".work/train/*/step-*.safetensors"))

    def client(self):
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        from mlflow import MlflowClient

        return MlflowClient(self.environment.get("MLFLOW_TRACKING_URI", f"sqlite:///{self / 'mlflow.db'}"))

    def runs(self, stage):
        """Oldest first."""
        client = self.client()
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        return client.search_runs(experiments, f"tags.stage = '{stage}'", order_by=["start_time"])

    def statuses(self, stage="train"):
        return [run.info.status for run in self.runs(stage)]
