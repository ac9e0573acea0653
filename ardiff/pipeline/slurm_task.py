"""A long stage as a Slurm job, seen from a node: it runs the stage's command, and lets it save."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ardiff.core.errors import Paused
from ardiff.core.files import hash_files, hash_model, hash_values, read_json
from ardiff.pipeline.fingerprints import decoding_of, training_of
from ardiff.pipeline.runtime import ON_NODE, Context
from ardiff.pipeline.workspace import DATA, DISTILLED, MODELS, PLAN, POOLS, TOKENS, TRAINING

# Each has the file that it writes last.
LONG_STAGES = {
    "train": (TRAINING, "summary.json"),
    "distil": (DISTILLED, "summary.json"),
    "decode": (POOLS, "index.json"),
}
_CORES_PER_PROCESS, _FIRST_PORT, _PORTS = 4, 20_000, 10_000


def _key(stage: str, name: str) -> str:
    """Of the stage's settings, data and code."""
    if stage != "distil":
        return training_of(name).fingerprint if stage == "train" else decoding_of(name)
    job = read_json(PLAN / f"distil/{name}.json")
    data = DATA / job["dataset"] / "train.jsonl", TOKENS / job["dataset"] / "tokenizer.json"
    plans = PLAN / f"code/distil/{name}.json", PLAN / f"tokenize/{job['dataset']}.json"
    return hash_values(job, hash_files(*data, *plans), hash_model(MODELS / job["teacher"]))


@dataclass(frozen=True)
class Task:
    stage: str
    name: str
    context: Context
    key: str
    nodes: int
    saves: str  # a pattern for its resume state, in its work folder

    @classmethod
    def of(cls, stage: str, name: str, context: Context) -> Self:
        job, key = read_json(PLAN / f"{stage}/{name}.json"), _key(stage, name)
        learns = stage == "train" and job["training"]["steps"] and not job["imported"]
        saves = {"train": f"{name}-{key}/step-*", "decode": f"{name}-*.db"}.get(
            stage, f"{job.get('teacher')}-*"
        )
        return cls(stage, name, context, key, context.runtime.slurm.nodes if learns else 1, saves)

    @property
    def processes(self) -> int:
        return self.context.runtime.slurm.gpus or self.context.runtime.processes

    @property
    def cores(self) -> int:
        return self.context.runtime.slurm.cores or _CORES_PER_PROCESS * self.processes

    def outputs(self) -> str | None:
        folder, last = LONG_STAGES[self.stage]
        return hash_files(folder / self.name) if (folder / self.name / last).is_file() else None

    def _environment(self) -> dict[str, str]:
        import submitit

        job, runtime = submitit.JobEnvironment(), self.context.runtime
        # A node's name in Slurm need not be one that the network knows.
        question = ["sinfo", "--noheader", "--format=%o", "--nodes", job.hostnames[0]]
        first = subprocess.check_output(question, text=True).split()[0] if self.nodes > 1 else "localhost"
        here = {
            "executor": "local",
            "device": "cuda" if runtime.slurm.gpus else "cpu",
            "processes": self.processes,
            "nodes": self.nodes,
            "rendezvous": f"{first}:{_FIRST_PORT + int(job.job_id) % _PORTS}",
        }
        # SQLite's locks fail on a network disk, so the score stage fills in the runs of a local store.
        tracked = os.environ.get("MLFLOW_TRACKING_URI", "").startswith("http")
        context = self.context.model_copy(
            update={"runtime": runtime.model_copy(update=here), "tracked": tracked}
        )
        threads = {"OMP_NUM_THREADS": str(max(1, self.cores // self.processes))}
        return threads | os.environ | {ON_NODE: context.model_dump_json(), "NODE_RANK": str(job.node)}

    def _planned(self) -> str | None:
        """Of its job and its code list. None while the plan is being written."""
        files = [PLAN / f"{kind}{self.stage}/{self.name}.json" for kind in ("", "code/")]
        with suppress(FileNotFoundError):
            if (PLAN / "needs.json").exists():
                return hash_files(*filter(Path.exists, files))
        return None

    def __call__(self) -> str | None:
        """The hash of the outputs, or None after a pause. A failure ends the job."""
        stopping = threading.Event()
        # Slurm warns of the time limit with USR2, and of pre-emption with SIGTERM.
        for number in (signal.SIGUSR2, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        planned, environment = self._planned(), self._environment()
        if _key(self.stage, self.name) != self.key:
            sys.exit("error: the settings, data or code changed while this job waited.")
        stage = subprocess.Popen(
            [sys.executable, "-u", "-m", f"stages.{self.stage}", self.name],
            env=environment,
            preexec_fn=lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN),  # Slurm sends it to all
        )
        while stage.poll() is None and not stopping.is_set():
            time.sleep(1)
            # No DVC may be waiting any more, and then this job must not replace newer work.
            if (now := self._planned()) and now != (planned := planned or now):
                stopping.set()
        stage.terminate()
        if not (status := stage.wait()):
            return self.outputs() if environment["NODE_RANK"] == "0" else None
        if not stopping.is_set() and status != Paused.EXIT_STATUS:
            sys.exit(status)
        return None
