"""Training speed."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from ardiff.bench.machine import Gemm, with_peak_memory
from ardiff.bench.plain import Plain
from ardiff.bench.workload import IWSLT14, MEAN_LENGTH, VOCABULARY, RandomPairs, random_model
from ardiff.families.ardiff import ArDiffusion
from ardiff.models.model import Batch
from ardiff.nn.randomness import RowNoise
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

_EMA_DECAY = 0.9999
_EPOCH = 49  # steps


def rows(device: torch.device) -> Iterator[dict[str, Any]]:
    """Pairs a second, with dropout, AdamW and an EMA."""
    on_cpu = device.type == "cpu"
    batch = 32 if on_cpu else 192
    model, pairs, gemm = (
        random_model(IWSLT14, device),
        RandomPairs(batch * _EPOCH, IWSLT14),
        Gemm(device),
    )

    def rate(step: Callable[[int], object], numbers: Sequence[int]) -> float:
        def run(some: Sequence[int]) -> None:
            for number in some:
                step(number)

        run(numbers[:1] if on_cpu else [*numbers] * 3)  # warms up; a card records a shape at its third pass
        pieces = [[number] for number in numbers] if on_cpu else [numbers]  # a card must not be waited for
        return batch * len(numbers) / gemm.beside(partial(run, piece) for piece in pieces)

    # On a CPU, the baseline and the matrix product that measures the machine are in fp32.
    settings = TrainingSettings(
        batch_size=batch, ema_decay=_EMA_DECAY, precision="fp32" if on_cpu else "auto"
    )
    trainer = Trainer(model, pairs, settings, 0)
    # A CPU takes the middle batch of every seven by length, which keeps the epoch's mean length.
    longest_first = sorted(range(_EPOCH), key=lambda step: -pairs.source_lengths[trainer.order[step]].sum())
    steps = longest_first[3::7] if on_cpu else longest_first
    ours, megabytes = with_peak_memory(lambda: rate(trainer.step, steps), device)
    yield {
        "name": f"train, batch {batch}, N = {IWSLT14.target_length}",
        "unit": "pairs/s",
        "rate": ours,
        "peak_memory_mb": megabytes,
        "gemm_gflops": gemm.gflops,
        "gflop_each": model.cost(model.blueprint, VOCABULARY.size, MEAN_LENGTH, MEAN_LENGTH).training() / 1e9,
        "baseline": "unsorted batches, torch's dropout, whole logits, unfused AdamW and EMA",
        "baseline_rate": rate(_plain_step(model, pairs, batch), range(len(steps) // 3)),
    }


def _plain_step(model: ArDiffusion, pairs: RandomPairs, batch: int) -> Callable[[int], float]:
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    averaged = copy.deepcopy(model).requires_grad_(False)

    def step(number: int) -> float:
        sides = pairs.padded(np.arange(number * batch, (number + 1) * batch))
        source, target = (torch.from_numpy(side).to(model.device) for side in sides)
        loss = (
            Plain(model).loss(Batch(source, target), RowNoise.for_rows([number], range(batch), model.device))
            / batch
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for average, weight in zip(averaged.parameters(), model.parameters(), strict=True):
            average.mul_(_EMA_DECAY).add_(weight.detach(), alpha=1 - _EMA_DECAY)
        return loss.item()

    return step
