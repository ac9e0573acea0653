"""Where the stages find things. They run in the experiment folder, so these paths are relative."""

import os
from pathlib import Path
from typing import Any, TypeVar

from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, model_files, read_json
from ardiff.core.settings import Settings
from ardiff.pipeline.runtime import ON_NODE, Context
from ardiff.results.grids import BY_POINT, grid_in

PARAMS, INPUTS = Path("params.yaml"), Path("data")
VARIANTS = Path("variants.yaml")  # the models that `seeds` and `grid` add, for dvc.yaml
MARK = "+"  # in the names of those models; no name in params.yaml can hold it
TRIALS = Path("out/trials")
LINKS = Path(".elsewhere")  # to the inputs outside data/
PLAN, DATA, TOKENS, DISTILLED, MODELS, TRAINING, POOLS, OUTPUTS, SCORES = (
    Path("out", name)
    for name in ("plan", "data", "tokens", "distilled", "models", "training", "pools", "outputs", "scores")
)

Job = TypeVar("Job", bound=Settings)


def best_point(model: str) -> str:
    grid = grid_in(TRAINING / model)
    if grid.get("digest") != read_json(PLAN / f"train/{model}.json")["digest"]:
        raise UserError(f"the best point of the grid of {model} is not picked yet. Run `dvc repro`.")
    return grid["best"]


def planned(name: str) -> Any:
    """The content of a job. For a grid's model, it is that of the best point."""
    content = read_json(PLAN / f"{name}.json")
    return content[BY_POINT][best_point(name.rpartition("/")[2])] if BY_POINT in content else content


def read_plan(kind: type[Job], name: str) -> Job:
    return kind.parse(planned(name), PLAN / f"{name}.json")


def read_context() -> Context:
    """On a Slurm node, the one that its job gives it."""
    given = os.environ.get(ON_NODE)
    return Context.model_validate_json(given) if given else read_plan(Context, "context")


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
