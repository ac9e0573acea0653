"""Where and how the work runs. No result depends on this file, so editing it reruns nothing."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ardiff.core.settings import Settings

# Variables of the environment: when `ardiff repro` started, and a Slurm job's own `Context`.
BEGAN, ON_NODE = "ARDIFF_REPRO_BEGAN", "ARDIFF_NODE_CONTEXT"
_Line = Annotated[str, Field(pattern=r"^[^\n\r]+$")]  # of a batch script
_SET_BY_US = {"job-name", "comment", "time", "signal", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task"}
_SET_BY_US |= {"output", "error", "array", "requeue", "chdir"}


class Slurm(Settings):
    """What each long stage asks of the cluster."""

    partition: _Line | None = None
    minutes: int = Field(default=240, ge=1)  # for one job; a stage takes as many as it needs
    gpus: int = Field(default=1, ge=0, le=1024)  # on each node
    nodes: int = Field(default=1, ge=1, le=4096)  # for a training
    cores: int | None = Field(default=None, ge=1)  # on each node
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z-]+$")], _Line | int | Literal[True]] = {}

    @model_validator(mode="after")
    def _options_are_free(self) -> Self:
        if taken := sorted(_SET_BY_US & self.options.keys()):
            raise ValueError(f"ardiff sets sbatch's --{taken[0]} itself. Remove it from the options.")
        return self


class Runtime(Settings):
    """Where and how the work runs. Changing these reruns nothing."""

    executor: Literal["local", "slurm"] = "local"  # of training, distilling and decoding
    slurm: Slurm = Slurm()
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    processes: int = Field(default=1, ge=1, le=1024)  # on each node
    nodes: int = Field(default=1, ge=1, le=4096)
    rendezvous: str | None = Field(default=None, pattern=r"^[\w.-]+:\d+$")  # the first node's host:port
    cuda_graphs: bool = True  # record the work on a card once, and replay it
    checkpoint_seconds: float = Field(default=300, ge=0)
    minutes: float | None = Field(default=None, gt=0)  # after which one command's training saves and stops
    preview: bool = False  # score and report each model as soon as it is decoded

    @model_validator(mode="after")
    def _fits_the_executor(self) -> Self:
        if self.executor == "local":
            return self
        on_cpus = self.device in ("auto", "cpu") and not self.slurm.gpus
        if not on_cpus and (self.device, self.processes) != ("auto", 1):
            raise ValueError("with executor: slurm, set slurm.gpus in place of device and processes.")
        if self.nodes > 1 or self.minutes:
            key = "minutes" if self.minutes else "nodes"
            raise ValueError(f"with executor: slurm, set slurm.{key} in place of {key}.")
        return self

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
