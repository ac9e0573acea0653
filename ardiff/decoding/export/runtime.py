"""A model's export: ONNX graphs of its decoding, kept in its folder and run by ONNX Runtime.

An export is data. It holds no pickle and no native code, and the runtime is given no library of operators.
"""

import copy
import importlib
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ardiff.core.errors import UserError, warn
from ardiff.core.files import atomic, check_format, hash_files
from ardiff.models.folder import SETTINGS, WEIGHTS
from ardiff.models.interfaces import Exportable, Graph
from ardiff.models.model import Batch, Model

FORMAT = 1
FILE = ".export.zip"  # a dot keeps it out of the digests that decide whether a model has changed
_INDEX = "index.json"


def library(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(
            f"an export needs {name}, which is not installed. Run `pip install onnx onnxruntime`."
        ) from None


def leaves(value: Any) -> list[Tensor]:
    """The tensors of nested tuples and lists."""
    found = []
    for part in value:
        if isinstance(part, Tensor):
            found.append(part)
        else:
            found += leaves(part)
    return found


def rebuild(like: Any, tensors: Iterator[Tensor]) -> Any:
    """The inverse of `leaves`."""
    if isinstance(like, Tensor):
        return next(tensors)
    parts = [next(tensors) if isinstance(part, Tensor) else rebuild(part, tensors) for part in like]
    return type(like)(*parts) if hasattr(like, "_fields") else type(like)(parts)


def example_graphs(model: Model, sources: int, length: int, k: int) -> dict[str, Graph]:
    if not isinstance(model, Exportable):
        raise UserError(
            f"the {model.architecture.family.name} family offers no export. It generates without one."
        )
    vocabulary, length = model.vocabulary, min(length, model.architecture.source_length)
    source = torch.randint(1, vocabulary.size, (sources, length), generator=torch.Generator().manual_seed(0))
    source[:, 0], source[:, -1] = vocabulary.start, vocabulary.end
    source[1:, -2], source[1:, -1] = vocabulary.end, vocabulary.pad
    return model.graphs(Batch(source, source[:, :0]), k)


def _stand_in(content: bytes, like: Any) -> Callable[..., Any]:
    """A function that runs a stored graph, and nests its results as `like` is nested."""
    runtime = library("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    # Each graph has its own threads, which must not spin while another graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
    session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
    inputs = [(each.name, int(each.name.removeprefix("in"))) for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]

    def run(*arguments: Any) -> Any:
        given = leaves(arguments)
        results = session.run(outputs, {name: given[place].numpy() for name, place in inputs})
        return rebuild(like, map(torch.from_numpy, results))

    return run


@torch.inference_mode()
def with_graphs(model: Model, stored: Mapping[str, bytes], exact: bool = True) -> Model:
    """A model that shares these weights and decodes through the graphs, once they have passed a trial."""
    exported = {}
    for name, (function, arguments, rough) in example_graphs(model, 4, 5, 3).items():
        if name not in stored:  # an earlier release left this function to torch
            continue
        expected = function(*arguments)
        exported[name] = _stand_in(stored[name], expected)
        for ours, theirs in zip(leaves([expected]), leaves([exported[name](*arguments)]), strict=True):
            if ours.shape != theirs.shape or (exact and not rough and not ours.allclose(theirs, 1e-3, 1e-3)):
                raise ValueError(f"its graph '{name}' disagrees with the model")
    twin = copy.copy(model)
    assert isinstance(twin, Exportable)
    twin.exported = exported
    return twin


def _checksum(folder: Path) -> str:
    return hash_files(folder / SETTINGS, folder / WEIGHTS)


def write_export(folder: Path, graphs: Mapping[str, Mapping[str, bytes]]) -> None:
    """`graphs` are by precision and name."""
    index = {"format": FORMAT, "model": _checksum(folder), "graphs": {p: list(g) for p, g in graphs.items()}}
    with atomic(folder / FILE) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_INDEX, json.dumps(index))
        for precision, named in graphs.items():
            for name, content in named.items():
                archive.writestr(f"{precision}/{name}.onnx", content)


def load_export(folder: Path, model: Model, precision: str) -> Model | None:
    """The folder's model on its export, if it has a usable one at this precision."""
    if model.device.type != "cpu" or not (folder / FILE).is_file():
        return None
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            index = json.loads(archive.read(_INDEX))
            check_format(index, FORMAT, "it")
            if index["model"] != _checksum(folder):
                raise ValueError("it was made from other weights")
            names = index["graphs"].get(precision, ())
            stored = {name: archive.read(f"{precision}/{name}.onnx") for name in names}
        return with_graphs(model, stored, exact=precision == "fp32") if stored else None
    except UserError as error:
        warn(f"going on without {folder / FILE}: {error}")
    except Exception as error:  # the runtime's errors share no narrower base
        cause = str(error).partition("\n")[0]
        warn(f"going on without {folder / FILE}: {cause}. Make it again with: ardiff export {folder}")
    return None
