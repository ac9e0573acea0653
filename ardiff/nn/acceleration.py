"""Optional speed-ups: compiling, and 8-bit layers."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from ardiff.core.errors import UserError, warn
from ardiff.nn.agreement import agree, first_line, same_draws, tensors_in
from ardiff.nn.linear import Linear

Model = TypeVar("Model", bound=nn.Module)
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class _Compiler:
    wanted = failed = False


@contextmanager
def compiling(wanted: bool) -> Iterator[None]:
    before, _Compiler.wanted = _Compiler.wanted, wanted
    try:
        yield
    finally:
        _Compiler.wanted = before


def _outputs_and_gradients(function: Callable[..., object], arguments: Any, keywords: Any) -> list[Tensor]:
    """Of a call that leaves no trace. The gradients are for the arguments, and for their weights."""
    # A weight stays as it is, since a plain tensor in its place would be compiled for anew.
    arguments, keywords = given = tree_map_only(
        Tensor, lambda x: x if x.is_leaf else x.detach().requires_grad_(), (arguments, keywords)
    )
    weights = [w for leaf in tree_leaves(given) if isinstance(leaf, nn.Module) for w in leaf.parameters()]
    inputs = tensors_in([given, weights])
    with same_draws(inputs[0].device):
        outputs = tensors_in(function(*arguments, **keywords))
        learning = [output for output in outputs if output.requires_grad and torch.is_grad_enabled()]
        if not learning:
            return outputs
        random = torch.Generator(inputs[0].device).manual_seed(0)
        pulls = [torch.randn(y.shape, generator=random, device=y.device).to(y.dtype) for y in learning]
        wanted = [tensor for tensor in inputs if tensor.requires_grad]
        return [*outputs, *torch.autograd.grad(learning, wanted, pulls, materialize_grads=True)]


def _compilations() -> int:
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def compilable(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Run under torch.compile within `compiling`. Layers share their compiled code, which saves time.

    Whenever code is newly compiled, its outputs and gradients are compared with the plain function's. That
    also compiles the backward pass while a failure can be caught. The function must not change its arguments.
    """
    # With torch's own dropout, or the compiled code would draw other masks and could not be compared.
    compiled = cache(lambda: torch.compile(function, options={"fallback_random": True}))
    unchecked = False

    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        nonlocal unchecked
        quick, before = compiled(), _compilations()
        try:
            result = quick(*arguments, **keywords)
        finally:
            unchecked |= _compilations() > before
        if unchecked:
            with compiling(False):
                plain = _outputs_and_gradients(function, arguments, keywords)
            if not agree(_outputs_and_gradients(quick, arguments, keywords), plain):
                raise ArithmeticError(f"its {function.__qualname__} differs from the plain one")
            unchecked = False
        return result

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        if not _Compiler.wanted or _Compiler.failed or torch.compiler.is_compiling():
            return function(*arguments, **keywords)
        try:
            return checked(*arguments, **keywords)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            warn(f"torch.compile failed, so the work goes on without it: {first_line(error)}")
            _Compiler.failed = True
        return function(*arguments, **keywords)

    return call


def with_int8_layers(model: Model) -> Model:
    """A copy whose decoder layers multiply in 8 bits. Activations are scaled batch by batch."""
    if next(model.parameters()).device.type != "cpu":
        raise UserError("precision int8 runs only on a CPU. Choose bf16, or set the device to cpu.")
    if not hasattr(model, "layers"):
        raise UserError("precision int8 is for families with Transformer decoder layers. Choose fp32.")
    model = copy.deepcopy(model)
    for module in model.modules():
        if type(module) is Linear:
            cast(Any, module).__class__ = nn.Linear  # torch quantises no subclass
    with warnings.catch_warnings(action="ignore"):  # torch announces that this is moving to another package
        try:
            from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

            return quantize_dynamic(model, {"layers": per_channel_dynamic_qconfig}, inplace=True)
        except (ImportError, RuntimeError) as error:
            raise UserError(f"this torch cannot run precision int8 ({error}). Choose fp32.") from None
