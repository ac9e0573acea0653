"""Making an export, by tracing the functions that a family offers."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ardiff.core.errors import UserError
from ardiff.decoding.export.layers import traceable
from ardiff.decoding.export.runtime import example_graphs, leaves, library, rebuild, with_graphs, write_export
from ardiff.models.interfaces import Graph
from ardiff.models.model import Model
from ardiff.models.storage import load_model

_OPSET = 23  # the first with attention


class _Flat(nn.Module):
    """A graph's function, from plain tensors to plain tensors."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.function, self.like = graph.function, graph.arguments

    def forward(self, *tensors: Tensor) -> Any:
        return tuple(leaves([self.function(*rebuild(self.like, iter(tensors)))]))


def _trace(graph: Graph, other: Graph) -> bytes:
    """The axes that may vary are those in which the two examples differ."""
    tensors = [tensor.clone() for tensor in leaves(graph.arguments)]
    varying = {
        f"in{i}": {axis: f"in{i}_{axis}" for axis in range(one.dim()) if one.shape[axis] != two.shape[axis]}
        for i, (one, two) in enumerate(zip(tensors, leaves(other.arguments), strict=True))
    }
    content: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Flat(graph),
            tuple(tensors),
            content,
            input_names=list(varying),
            dynamic_axes=varying,
            opset_version=_OPSET,
            dynamo=False,  # the tracing exporter takes a second where the other takes a minute
        )
    return content.getvalue()


def _in_8_bits(content: bytes) -> bytes:
    """Products with weights are rounded. Without `reduce_range` they overflow on AVX2 processors."""
    runtime, quantize = library("onnxruntime"), library("onnxruntime.quantization").quantize_dynamic
    with tempfile.TemporaryDirectory() as folder:
        exact, rounded = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        # Only products with plain weights are found, so constants are folded first.
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(exact), 4
        runtime.InferenceSession(
            content, options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
        )
        before = logging.root.manager.disable
        logging.disable(logging.WARNING)
        try:
            quantize(exact, rounded, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(before)
        return rounded.read_bytes()


@torch.no_grad()
def trace(model: Model, precisions: Sequence[str]) -> dict[str, dict[str, bytes]]:
    """The graphs by precision and name."""
    ready = traceable(model)
    graphs, others = example_graphs(ready, 2, 2, 2), example_graphs(ready, 3, 7, 5)
    traced = {name: _trace(graph, others[name]) for name, graph in graphs.items()}
    with_graphs(model, traced)
    return {
        precision: {
            name: content if precision == "fp32" and not graphs[name].rough else _in_8_bits(content)
            for name, content in traced.items()
        }
        for precision in precisions
    }


def export(folder: Path, precisions: Sequence[str] = ("fp32",), trust_code: bool = False) -> None:
    model, _ = load_model(folder, torch.device("cpu"), folder.resolve() if trust_code else None)
    library("onnx"), library("onnxruntime")
    try:
        graphs = trace(model, precisions)
    except (UserError, OSError):
        raise
    except Exception as error:  # neither the exporter nor the runtime has a narrower base
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"{folder} cannot be exported: {cause}. `ardiff generate` works without an export."
        ) from error
    write_export(folder, graphs)
