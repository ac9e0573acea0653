"""The calls to CUDA that record a function as a graph."""

import gc
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import torch

Value = TypeVar("Value")
# Streams are handed on and not made anew, since torch has only 32 and gives them out in rotation.
_idle_streams: dict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)


class Recorder:
    """Its graphs share a pool of memory and a stream, so they must all be dropped together.

    Destroying a graph frees its stream's cuBLAS workspace, which the stream's other graphs go on writing to.
    No two living recorders therefore have the same stream.
    """

    def __init__(self, device: torch.device) -> None:
        idle = _idle_streams[device]
        self.device, self.pool = device, torch.cuda.graph_pool_handle()
        self.stream = idle.pop() if idle else torch.cuda.Stream(device)
        weakref.finalize(self, idle.append, self.stream)

    def run(self, call: Callable[[], Value]) -> Value:
        """Plainly, but on the stream that is recorded, since autograd and cuBLAS remember their streams."""
        usual = torch.cuda.current_stream()
        self.stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self.stream):
                return call()
        finally:
            usual.wait_stream(self.stream)

    def watch(self, call: Callable[[], Value]) -> tuple[Value, bool]:
        """Also says whether the call made the host wait. torch notices most waits, but not all."""
        before = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = self.run(call)
            finally:
                torch.cuda.set_sync_debug_mode(before)
        return result, any("called a synchronizing" in str(warning.message) for warning in caught or ())

    def record(self, call: Callable[[], Value]) -> tuple[Callable[[], None], Value]:
        """Computes nothing. Returns what replays the call, and the tensors that a replay fills."""
        inferring, learning = torch.is_inference_mode_enabled(), torch.is_grad_enabled()
        generator = torch.cuda.default_generators[self.device.index]
        gc.collect()  # an old graph that was freed during the recording would spoil it
        # The generator's state must not become an inference tensor, which training could not update.
        # The outer stream context is for a failure, after which `torch.cuda.graph` does not leave its own.
        with torch.inference_mode(False), torch.cuda.stream(self.stream):
            graph, spare = torch.cuda.CUDAGraph(), generator.clone_state()
            try:
                with (
                    torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"),
                    torch.inference_mode(inferring),
                    torch.set_grad_enabled(learning),
                ):
                    return graph.replay, call()
            except RuntimeError:
                # Some versions of torch leave the generator and the allocator believing that they record.
                generator.graphsafe_set_state(spare)
                with suppress(RuntimeError):
                    torch._C._cuda_endAllocateToPool(self.device.index, self.pool)
                raise
