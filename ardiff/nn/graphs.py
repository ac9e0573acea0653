"""CUDA graphs. A small network's time on a card goes to launching its thousands of operations, one by one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from ardiff.core.errors import warn
from ardiff.nn.agreement import agree, first_line, same_draws, tensors_in
from ardiff.nn.recorder import Recorder

Value = TypeVar("Value")
_MOST_GRAPHS = 64


class _Graphs:
    allowed = True


@contextmanager
def cuda_graphs(allowed: bool) -> Iterator[None]:
    """Whether functions that are `captured` within the block may be recorded."""
    before, _Graphs.allowed = _Graphs.allowed, allowed
    try:
        yield
    finally:
        _Graphs.allowed = before


@dataclass
class _Graph(Generic[Value]):
    arguments: tuple[Any, ...]  # the tensors that a replay reads
    replay: Callable[[], None]
    result: Value
    checked: bool = False

    def __call__(self) -> Value:
        self.replay()
        return self.result


class Captured(Generic[Value]):
    """A function of tensors that replays its recorded operations once their shapes recur.

    A shape's first call is plain, as it may compile. The second is recorded. The third, which has other
    values, compares the replay with a plain call. If anything fails, all later calls are plain.

    The function may change only `sums`, by adding to them. Its result is valid until the next call.
    """

    def __init__(
        self, function: Callable[..., Value], recorder: Recorder, sums: Sequence[Tensor] = ()
    ) -> None:
        self._function, self._recorder, self._sums = function, recorder, list(sums)
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, _Graph[Value]] = {}
        self.stopped = False

    def __call__(self, *arguments: Any) -> Value:
        key = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in tree_leaves(arguments))
        if key in self._graphs:
            torch._foreach_copy_(tensors_in(self._graphs[key].arguments), tensors_in(arguments))
            arguments = self._graphs[key].arguments  # the given ones may be results, which a replay changes
            if not self._graphs[key].checked:
                self._attempt(partial(self._check, key))
            if key in self._graphs and self._graphs[key].checked:
                return self._graphs[key]()
        elif key in self._seen and not self.stopped and len(self._graphs) < _MOST_GRAPHS:
            arguments = tree_map_only(Tensor, Tensor.clone, arguments)
            result, waits = self._recorder.watch(partial(self._function, *arguments))
            if waits:  # as all networks of the transformers library do, so it is no news
                self._drop()
            else:
                self._attempt(partial(self._record, key, arguments))
            return result
        self._seen.add(key)
        return self._recorder.run(partial(self._function, *arguments))

    def __len__(self) -> int:
        return len(self._graphs)

    def stop(self, reason: str) -> None:
        warn(
            f"going on without CUDA graphs, as {reason}. "
            "With runtime: {cuda_graphs: false} in params.yaml, the pipeline does not try them."
        )
        self._drop()

    def _drop(self) -> None:
        self.stopped = True
        self._graphs.clear()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except RuntimeError as error:  # CUDA's errors are, and so is running out of memory
            self.stop(f"one failed ({first_line(error)})")

    def _record(self, key: Hashable, arguments: tuple[Any, ...]) -> None:
        self._graphs[key] = _Graph(arguments, *self._recorder.record(partial(self._function, *arguments)))

    def _check(self, key: Hashable) -> None:
        graph = self._graphs[key]
        plain = partial(self._recorder.run, partial(self._function, *graph.arguments))
        plain_result, plain_sums = self._trial(plain)
        if not all(tensor.isfinite().all() for tensor in plain_sums):
            return  # fp16 overflows now and then, so the next call will tell
        result, sums = self._trial(graph)
        graph.checked = agree(result, plain_result) and agree(sums, plain_sums, some_are_noise=True)
        if not graph.checked:
            self.stop("a replay differed from a plain call")

    def _trial(self, call: Callable[[], Value]) -> tuple[list[Tensor], list[Tensor]]:
        """What a call returns, and what it adds to the sums. It leaves no trace."""
        before = [tensor.clone() for tensor in self._sums]
        try:
            for tensor in self._sums:
                tensor.zero_()
            with same_draws(self._recorder.device):
                return tensors_in(call()), [tensor.clone() for tensor in self._sums]
        finally:
            for tensor, kept in zip(self._sums, before, strict=True):
                tensor.copy_(kept)


def captured(
    function: Callable[..., Value], device: torch.device, sums: Sequence[Tensor] = ()
) -> Callable[..., Value]:
    if device.type == "cuda" and _Graphs.allowed:
        return Captured(function, Recorder(device), sums)
    return function
