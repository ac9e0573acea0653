"""A model folder in MLflow's own format, for `load_model`, the registry and `mlflow models serve`."""

import hashlib
import shutil
import warnings
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from ardiff.core.code import files_reached
from ardiff.core.commit import NOT_CODE
from ardiff.core.files import read_json, write_bytes, write_json
from ardiff.core.parts import HERE, module_name, names
from ardiff.models.folder import CHECKPOINT, FILES, SETTINGS, WEIGHTS
from ardiff.tracking import served

REQUIREMENTS = (
    *("filelock", "mlflow", "nltk", "numpy", "pydantic", "regex", "sacrebleu", "safetensors"),
    *("threadpoolctl", "tokenizers", "torch"),
)
_ARGUMENTS = {"steps": "long", "k": "long", "seed": "long", "sampler": "string", "utility": "string"}
# The settings that may be unset, such as max_length, are all counts.
_TYPES = {bool: "boolean", int: "long", float: "double", str: "string", type(None): "long"}


def gather(folder: Path, scored: Mapping[str, Any], scratch: Path) -> None:
    """Copy the code, and the model's own files but for its weights, which are large."""
    settings, copy = read_json(folder / SETTINGS), scratch / "data" / folder.name
    for name in set(settings.get("checksums", FILES)) - {WEIGHTS}:
        write_bytes(copy / name, (folder / name).read_bytes())
    write_json(copy / "decoding.json", scored)
    # A user's own sampler or utility can change without a training, so the folder does not hold it.
    chosen = {"samplers": scored["sampler"], "utilities": scored["utility"]["name"]}
    own = [module_name(kind, name) for kind, name in chosen.items() if name not in names(kind, None)]
    for name, path in files_reached(own, HERE, ["ardiff"]).items() if "checksums" in settings else ():
        write_bytes(copy / name, path.read_bytes())
        settings["checksums"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
        write_json(copy / SETTINGS, settings)
    # The code travels too, so that a server needs only what a package index has.
    left_out = shutil.ignore_patterns(
        *NOT_CODE, "bench", "cli", "experiment", "pipeline", "publishing", "reporting"
    )
    shutil.copytree(Path(__file__).parents[1], scratch / "ardiff", ignore=left_out)


def save(folder: Path, scored: Mapping[str, Any], scratch: Path, run_id: str, model_id: str) -> Path:
    """From what was gathered in `scratch`. The weights belong in its data/<model>/."""
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    types = {key: _TYPES[type(value)] for key, value in scored["settings"].items() if type(value) in _TYPES}
    signature = ModelSignature(
        inputs=Schema([ColSpec("string", served.SOURCE)]),
        outputs=Schema([ColSpec("string")]),
        params=ParamSchema([ParamSpec(key, kind, None) for key, kind in (_ARGUMENTS | types).items()]),
    )
    needed = [*REQUIREMENTS, *["sentencepiece", "transformers"] * (folder / CHECKPOINT).is_dir()]
    model, saved = Model(run_id=run_id, model_id=model_id), scratch / "model"
    # MLflow warns that there is no example input, with which it would load and run the model.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        pyfunc.save_model(
            str(saved),
            loader_module=served.__name__,
            data_path=str(scratch / "data" / folder.name),
            code_paths=[str(scratch / "ardiff")],
            mlflow_model=model,
            signature=signature,
            pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in needed],
        )
    model.model_size_bytes = (model.model_size_bytes or 0) + (folder / WEIGHTS).stat().st_size
    model.save(saved / "MLmodel")
    return saved
