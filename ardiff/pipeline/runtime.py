"""Where and how the work runs. No result depends on this file, so editing it reruns nothing."""

from typing import Self

from pydantic import Field, model_validator

from ardiff.core.settings import Settings


class Runtime(Settings):
    """Where and how the work runs. Changing these reruns nothing."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    processes: int = Field(default=1, ge=1, le=1024)  # on each node
    nodes: int = Field(default=1, ge=1, le=4096)
    rendezvous: str | None = Field(default=None, pattern=r"^[\w.-]+:\d+$")  # the first node's host:port
    cuda_graphs: bool = True  # record the work on a card once, and replay it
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
