"""Where the stages find things. They run in the experiment folder, so these paths are relative."""

import os
from pathlib import Path
from typing import Self, TypeVar

from pydantic import Field, model_validator

from ardiff.core.files import hash_files, model_files, read_json
from ardiff.core.settings import Settings

PARAMS, INPUTS = Path("params.yaml"), Path("data")
# What `ardiff upgrade` must know: the code as it was copied, and the trainings that it has kept.
MANIFEST = Path("ardiff/as-copied.json")
LINKS = Path(".elsewhere")  # to the inputs outside data/
PLAN, DATA, TOKENS, DISTILLED, MODELS, TRAINING, POOLS, OUTPUTS, SCORES = (
    Path("out", name)
    for name in ("plan", "data", "tokens", "distilled", "models", "training", "pools", "outputs", "scores")
)

Job = TypeVar("Job", bound=Settings)


class Runtime(Settings):
    """Where and how the work runs. Changing these reruns nothing."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    processes: int = Field(default=1, ge=1, le=1024)  # on each node
    nodes: int = Field(default=1, ge=1, le=4096)
    rendezvous: str | None = Field(default=None, pattern=r"^[\w.-]+:\d+$")  # the first node's host:port
    checkpoint_seconds: float = Field(default=300, ge=0)
    minutes: float | None = Field(default=None, gt=0)  # after which one command's training saves and stops
    preview: bool = False  # score and report each model as soon as it is decoded

    @model_validator(mode="after")
    def _nodes_can_meet(self) -> Self:
        if self.nodes > 1 and not self.rendezvous:
            raise ValueError("several nodes need 'rendezvous'. Give the first node's host:port.")
        if self.processes > 1 and ":" in self.device:
            raise ValueError(f"several processes cannot share {self.device}. Set device: cuda.")
        return self


class Context(Settings):
    preset: str
    runtime: Runtime
    tracked: bool = True  # a packed job has no MLflow


def read_plan(kind: type[Job], name: str) -> Job:
    path = PLAN / f"{name}.json"
    return kind.parse(read_json(path), path)


def home() -> Path:
    """The experiment folder, even when `dvc exp run` works in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", "."))


def work_folder(stage: str) -> Path:
    """For resume state and caches. No stage has it as an output, so DVC leaves it alone."""
    return home() / ".work" / stage


def preview_folder(preset: str) -> Path:
    return Path("reports", f"{preset}.so-far")


def hash_splits(dataset: str) -> str:
    return hash_files(*sorted([DATA / dataset / "train.jsonl", *scored_splits(dataset)]))


def scored_splits(dataset: str) -> list[Path]:
    """The validation set and every test set."""
    folder = DATA / dataset
    return [folder / "valid.jsonl", *sorted(folder.glob("test-*.jsonl")), folder / "test.jsonl"]


def hash_pairs(name: str, dataset: str, teacher: str | None) -> str:
    """Of all the data that a model's training reads."""
    pairs = [pairs_folder(name, dataset, teacher) / file for file in ("tokens.bin", "spans.npy")]
    taught = model_files(MODELS / teacher) if teacher else []
    return hash_files(TOKENS / dataset / "tokenizer.json", *pairs, DATA / dataset / "valid.jsonl", *taught)


def pairs_folder(name: str, dataset: str, teacher: str | None) -> Path:
    return DISTILLED / name if teacher else TOKENS / dataset
