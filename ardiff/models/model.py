"""The interface behind which each family lives. It prescribes no layers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ardiff.core.parts import Part
from ardiff.core.settings import Settings
from ardiff.models.architecture import Architecture, Vocabulary
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.nn.devices import pick_precision
from ardiff.nn.randomness import RowNoise

_LEAST_WIDTH_FOR_BF16 = 128  # on a CPU. A narrower network spends too little of its time on products.


class Batch(NamedTuple):
    """Token ids, each row between the start and end tokens and then padded."""

    source: Tensor  # [B, S]
    target: Tensor  # [B, N]; it has no columns in decoding


class Pairs(Protocol):
    """The training set. Lengths count the start and end tokens."""

    source_lengths: NDArray[np.int64]
    target_lengths: NDArray[np.int64]

    def padded(self, indices: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...

    def target_tokens(self) -> NDArray[np.int64]: ...


class Cost(NamedTuple):
    """Floating-point operations for one pair, from which times are estimated.

    Training takes 3·(encoder + decoder) + extra_training, and decoding takes encoder + steps·k·decoder.
    """

    encoder: float
    decoder: float  # of one pass over the whole target
    extra_training: float = 0.0

    def training(self) -> float:
        return 3 * (self.encoder + self.decoder) + self.extra_training

    def decoding(self, steps: int, k: int) -> float:
        return self.encoder + steps * k * self.decoder


@dataclass(frozen=True, eq=False)
class Blueprint:
    """An architecture with its parts looked up: all that a family is built from, but for its vocabulary."""

    family: type["Model"]
    architecture: Architecture  # with every setting of every part filled in
    options: Any  # the family's `Options`
    tables: Mapping[str, Tensor]  # `alpha_bar` [T] in float64 and `timesteps` f[level, n], if it takes them
    home: Path | None  # the folder whose `parts/` has the user's code
    levels: int | None = None  # the rows of `timesteps`, known without making that table
    checkpoint: PretrainedCheckpoint | None = None


class Model(nn.Module, Part, ABC):
    """A family gives its loss and its encoder, and one of the interfaces in `interfaces.py` to decode by."""

    kind = "families"
    required = ("label", "default_sampler")
    label: ClassVar[str]  # as reports print it
    default_sampler: ClassVar[str]
    default_steps: ClassVar[int] = 20  # of `generate`, if the family takes a step count
    # A family that names a default for one of these lets `params.yaml` choose another.
    noise_schedule: ClassVar[str | None] = None
    timestep_function: ClassVar[str | None] = None
    unused_network_keys: ClassVar[tuple[str, ...]] = ("embedding_size", "timesteps")
    decoding_rows: int | None = None  # in a batch, if not as many as the network's settings suggest

    class Options(Settings):
        """Settings that shape the model or its training, written beside the family's name."""

    class Decoding(Settings):
        """Settings that can change after training, written under `decoding`."""

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.blueprint, self.vocabulary = blueprint, vocabulary
        self.architecture, self.options = blueprint.architecture, blueprint.options

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """A scalar: the sum over the batch's B rows of each one's mean loss per token.

        Draw random numbers from `noise`, which has a stream for each row.
        """

    @abstractmethod
    def encode(self, batch: Batch) -> Any:
        """Whatever all candidates and steps of these sources share. Only the family looks inside."""

    def prepare(self, pairs: Pairs) -> None:
        """Learn from the whole training set before the first step. Keep what is learned in buffers."""

    def batching_lengths(self, pairs: Pairs) -> NDArray[np.int64]:
        """For each pair, the length by which small batches are sorted so that they hold little padding."""
        return pairs.source_lengths + pairs.target_lengths

    def tallies(self) -> list[Tensor]:
        """Buffers that `loss` adds to in place. Each step zeroes them, and sums them over the processes."""
        return []

    def after_step(self, step: int, steps: int) -> None:
        """Learn from the `tallies` of step 0, 1, … `steps` − 1. Change buffers only in place."""

    def start_from(self, weights: Mapping[str, Tensor]) -> list[str]:
        """Take another model's weights where name and shape agree. Returns the names that stay new."""
        ours = dict(self.named_parameters())
        alike = {name: w for name, w in weights.items() if name in ours and w.shape == ours[name].shape}
        self.load_state_dict(alike, strict=False)
        return [name for name in ours if name not in alike]

    def precision_for(self, setting: str, training: bool = False) -> str:
        """What the setting `precision` means for this model on its device. Decoding on a CPU stays exact."""
        width = self.checkpoint_shape().get("width", self.architecture.network.width)
        if setting == "auto" and training and width >= _LEAST_WIDTH_FOR_BF16:
            setting = "fastest"
        return pick_precision(setting, self.device)

    def for_decoding(self, precision: str) -> Self:
        """The model, or a copy that decodes faster at this precision."""
        return self

    def checkpoint_shape(self) -> dict[str, int]:
        """The width and the layers of the pretrained network that the model is built on, if any."""
        return {}

    @classmethod
    def on_checkpoint(cls) -> type["Model"] | None:
        """The class to build when a model names a pretrained checkpoint. `cls` itself always needs one."""
        return None

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int | None:
        """The step count that skips nothing; None where the model decides how many it takes."""
        return None if blueprint.levels is None else blueprint.levels - 1

    @classmethod
    def paced(cls, options: Any, table: NDArray[np.int64], T: int) -> NDArray[np.int64]:
        """A timestep function's table as the family uses it, in the same shape."""
        return table

    @classmethod
    def signal_left(cls, blueprint: Blueprint) -> Tensor:
        """ᾱ [T] as the family uses it, if it takes a noise schedule. The report draws this."""
        return blueprint.tables["alpha_bar"]

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        """For a vocabulary of V, and texts of S and N tokens. By default, a Transformer's."""
        network = blueprint.architecture.network
        D, layers = network.width, network.decoder_layers
        encoder = S * (network.encoder_layers * (24 * D * D + 4 * S * D) + layers * 4 * D * D)
        return Cost(encoder, N * (layers * (36 * D * D + 4 * (N + S) * D) + 2 * D * V))
