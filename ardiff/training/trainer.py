"""One optimiser step, and the state that steps carry."""

import copy
from collections import defaultdict
from contextlib import suppress
from statistics import median_low
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn

from ardiff.core.errors import UserError, warn
from ardiff.models.model import Batch, Model, Pairs
from ardiff.nn.acceleration import compiling
from ardiff.nn.devices import autocast, bucket, card_kernels, send
from ardiff.nn.graphs import Captured, captured
from ardiff.nn.randomness import RowNoise, derive_key
from ardiff.training.batches import BatchOrder
from ardiff.training.optimizers import build_optimizers
from ardiff.training.passes import Cutter
from ardiff.training.settings import TrainingSettings


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _freeze_encoder(model: Model) -> set[str]:
    """Returns the names of its weights, with those that are tied to them."""
    encoders = [module for name, module in model.named_modules() if name.rpartition(".")[2] == "encoder"]
    if not encoders:
        family = model.architecture.family.name
        raise UserError(
            f"training.freeze_encoder: the {family} family has no module named encoder. Remove it."
        )
    frozen = set(encoders[0].requires_grad_(False).parameters())
    return {name for name, weight in model.named_parameters(remove_duplicate=False) if weight in frozen}


class Trainer:
    def __init__(self, model: Model, pairs: Pairs, settings: TrainingSettings, seed: int) -> None:
        self.model, self.pairs, self.settings, self.seed = model.train(), pairs, settings, seed
        self.frozen = _freeze_encoder(model) if settings.freeze_encoder else set()
        self._weights: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
        # The blueprint never changes, and a weight that is not averaged needs no memory of its own.
        shared: dict[int, Any] = {
            id(weight): nn.Parameter(weight.detach(), requires_grad=False)
            for weight in model.parameters()
            if not (settings.ema_decay and weight.requires_grad)
        }
        self.averaged = copy.deepcopy(model, shared | {id(model.blueprint): model.blueprint})
        twins = zip(model.parameters(), self.averaged.eval().requires_grad_(False).parameters(), strict=True)
        self._averages: list[Tensor] = [average for weight, average in twins if weight.requires_grad]
        self._gradients = [torch.zeros_like(weight) for weight in self._weights]
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient
        self.order = BatchOrder(model.batching_lengths(pairs), settings.batch_size, seed)
        self.precision = model.precision_for(settings.precision, training=True)
        self.optimizers = build_optimizers(model, settings, self.precision)
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=self.precision == "fp16")
        self.rank, self.processes = 0, 1
        if distributed.is_initialized():
            self.rank, self.processes = distributed.get_rank(), distributed.get_world_size()
        if settings.batch_size < self.processes:
            raise UserError(
                f"batch_size {settings.batch_size} cannot feed {self.processes} processes. Raise it."
            )
        self.cutter = Cutter(model, bool(self.frozen), settings.micro_batch_size or settings.batch_size)
        self._pass = captured(self._differentiate, model.device, [*self._gradients, *model.tallies()])

    def _differentiate(self, batch: Batch, keys: Tensor) -> Tensor:
        """Add one pass's gradients to the model's. Returns its share of the loss."""
        on_card = self.model.device.type == "cuda"
        with autocast(self.precision, self.model.device), compiling(self.settings.compile and on_card):
            loss = self.model.loss(batch, RowNoise(keys)) * (1 / self.settings.batch_size)
        self.scaler.scale(loss).backward()
        return loss.detach()

    def passes(self, step: int) -> list[range]:
        """This process's rows of a batch."""
        sources, targets = self.pairs.source_lengths, self.pairs.target_lengths
        pairs = self.order[step]
        return self.cutter.passes(sources[pairs], targets[pairs], self.rank, self.processes)

    def usual_pass_size(self) -> int:
        """The size of equal passes, if a process took as many as it usually does."""
        passes = max(1, median_low(len(self.passes(step)) for step in range(9)))
        return -(-self.settings.batch_size // (self.processes * passes))

    def _batch(self, indices: NDArray[np.int64]) -> Batch:
        device, architecture = self.model.device, self.model.architecture
        limits = architecture.source_length, architecture.target_length
        sides = (
            np.pad(side, [(0, 0), (0, bucket(side.shape[1], most, device, self.precision) - side.shape[1])])
            for side, most in zip(self.pairs.padded(indices), limits, strict=True)
        )
        return Batch(*(send(torch.from_numpy(side), device) for side in sides))

    def _accumulate(self, step: int) -> Tensor:
        device = self.model.device
        self._seed_dropout(derive_key(self.seed, step, self.rank))
        torch._foreach_zero_([*self._gradients, *self.model.tallies()])
        total = torch.zeros((), device=device)
        for rows in self.passes(step):
            noise = RowNoise.for_rows([derive_key(self.seed, step)], rows, device)
            total += self._pass(self._batch(self.order[step][rows.start : rows.stop]), noise.keys)
        return total

    def _make_room(self, step: int) -> None:
        if isinstance(self._pass, Captured) and len(self._pass):
            # Their memory is closed to a plain pass, which may well fit without them.
            self._pass.stop("they leave too little memory")
            return
        largest = max(map(len, self.passes(step)))
        if largest == 1:
            raise UserError(
                "out of memory on a single pair. Lower the tokenizer's lengths or the network's size."
            )
        self.cutter.most_rows, self.cutter.room = -(-largest // 2), self.cutter.room // 2
        warn(f"out of memory; going on with the same batch, in passes of {self.cutter.most_rows} pairs.")

    def backward(self, step: int) -> Tensor:
        """Leave the global batch's gradients on the model. Returns this process's share of the loss."""
        while True:
            with suppress(torch.OutOfMemoryError):
                loss = self._accumulate(step)
                break
            self._make_room(step)
        if self.processes > 1:
            # Once, after all passes, so that each process can have its own number of them.
            together = torch.cat([gradient.flatten() for gradient in self._gradients])
            distributed.all_reduce(together)
            summed = together.split([gradient.numel() for gradient in self._gradients])
            torch._foreach_copy_([gradient.view(-1) for gradient in self._gradients], summed)
            for tally in self.model.tallies():
                distributed.all_reduce(tally)
        return loss

    def step(self, step: int) -> Tensor:
        """Train on batch `step`. The loss stays on the device, so that the host need not wait for it."""
        with card_kernels(self.precision, self.model.device):
            loss = self.backward(step)
            self._update(step)
            self.model.after_step(step, self.settings.steps)
        return loss

    def _update(self, step: int) -> None:
        if self.settings.clip_norm:
            # Before the scaler looks for overflows, as clipping spreads one to every optimiser's gradients.
            norm = nn.utils.get_total_norm(self._gradients)
            unscaled = norm / self.scaler.scale(torch.ones_like(norm))
            nn.utils.clip_grads_with_norm_(self._weights, self.settings.clip_norm, unscaled)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.settings.rate_at(step)
            self.scaler.step(optimizer)
        self.scaler.update()
        # The decay ramps up, or a short run would average mostly its random start.
        if decay := min(self.settings.ema_decay, (1 + step) / (10 + step)):
            with torch.no_grad():
                torch._foreach_lerp_(self._averages, self._weights, 1 - decay)

    def up_to_date_average(self) -> Model:
        """With the model's buffers, which a family may change as it trains."""
        weights = dict(self.model.named_parameters(remove_duplicate=False))
        buffers = {name: tensor for name, tensor in self.model.state_dict().items() if name not in weights}
        self.averaged.load_state_dict(buffers, strict=False)
        return self.averaged

    def _seed_dropout(self, seed: int) -> None:
        if self.model.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # torch.manual_seed also queues work for absent devices
        else:
            torch.manual_seed(seed)

    def learned(self, model: Model, prefix: str = "") -> dict[str, Tensor]:
        """Frozen weights are left out, since a resumed run builds them as the first one did."""
        return {prefix + name: t for name, t in model.state_dict().items() if name not in self.frozen}

    def load(self, model: Model, learned: dict[str, Tensor]) -> None:
        model.load_state_dict(
            {name: t for name, t in model.state_dict().items() if name in self.frozen} | learned
        )

    def state(self) -> dict[str, Tensor]:
        tensors = self.learned(self.model, "model.") | self.learned(self.averaged, "averaged.")
        for i, optimizer in enumerate(self.optimizers):
            for parameter, slots in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{i}.{parameter}.{slot}": value for slot, value in slots.items()}
        return tensors | {f"scaler.{key}": torch.tensor(v) for key, v in self.scaler.state_dict().items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.load(self.model, section(tensors, "model."))
        self.load(self.averaged, section(tensors, "averaged."))
        for i, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for name, value in section(tensors, f"optimizer{i}.").items():
                parameter, slot = name.split(".")
                state[int(parameter)][slot] = value
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        if scaler := section(tensors, "scaler."):
            self.scaler.load_state_dict({key: value.item() for key, value in scaler.items()})
