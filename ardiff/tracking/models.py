"""Logging a model folder in MLflow's own format, for `load_model`, the registry and `mlflow models serve`."""

import shutil
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

from ardiff.models.folder import CHECKPOINT
from ardiff.tracking import served
from ardiff.tracking.tracker import Tracker

ARTIFACT, _LOGGED = "model", "model_uri"
REQUIREMENTS = (
    *("filelock", "mlflow", "nltk", "numpy", "pydantic", "regex", "sacrebleu", "safetensors"),
    *("threadpoolctl", "tokenizers", "torch"),
)


def _save(folder: Path, scratch: Path) -> Path:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    signature = ModelSignature(
        inputs=Schema([ColSpec("string", served.SOURCE)]),
        outputs=Schema([ColSpec("string")]),
        params=ParamSchema([ParamSpec(name, "long", value) for name, value in served.DEFAULTS.items()]),
    )
    # The code travels too, so that a server needs only what a package index has.
    left_out = shutil.ignore_patterns("__pycache__", "_pipeline", "bench", "cli", "experiment", "reporting")
    code = shutil.copytree(Path(__file__).parents[1], scratch / "ardiff", ignore=left_out)
    needed = [*REQUIREMENTS, *["transformers"] * (folder / CHECKPOINT).is_dir()]
    pyfunc.save_model(
        str(scratch / ARTIFACT),
        loader_module=served.__name__,
        data_path=str(folder),
        code_paths=[str(code)],
        signature=signature,
        pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in needed],
    )
    return scratch / ARTIFACT


def log_model(tracker: Tracker, run_id: str, folder: Path) -> None:
    """Once for each run. `dvc pull` may have fetched a model's scores without its folder."""
    if not folder.is_dir() or _LOGGED in tracker.client.get_run(run_id).data.tags:
        return
    # MLflow warns that there is no example input, with which it would load and run the model.
    with (
        tempfile.TemporaryDirectory() as scratch,
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        tracker.log_folder(run_id, _save(folder, Path(scratch)), ARTIFACT)
    tracker.client.set_tag(run_id, _LOGGED, f"runs:/{run_id}/{ARTIFACT}")
