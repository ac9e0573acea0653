"""What a model's training and decoding take on this machine, measured on a few of the user's examples."""

import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from ardiff.core.files import write_json
from ardiff.decoding.candidates import CandidateMaker
from ardiff.models.blueprints import build_model
from ardiff.models.interfaces import NextToken
from ardiff.models.model import Blueprint
from ardiff.models.sampler import make_request
from ardiff.models.storage import vocabulary_of
from ardiff.nn.devices import pick_device, synchronize
from ardiff.pipeline.own_tokens import encoded
from ardiff.reading.examples import Example
from ardiff.tokens.arrays import FORMAT, TokenPairs, write_pairs
from ardiff.tokens.tokenizer import Tokenizer
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

_MOST_EXAMPLES = 2000
_TOKENS_TO_DECODE = 1500
_STRATA = 3


def import_seconds() -> float:
    """What starting Python with torch takes. Every stage pays some multiple of it."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    return time.perf_counter() - began


class Stopwatch:
    """A text's time grows faster than its length, so short, middling and long ones are each timed."""

    def __init__(
        self, blueprint: Blueprint, training: TrainingSettings, tokenizer: Tokenizer, examples: list[Example]
    ) -> None:
        shape, self.training = blueprint.architecture, training
        few = examples[:: 1 + len(examples) // _MOST_EXAMPLES]
        pairs = [
            (s, each[:1]) for s, each in encoded(few, tokenizer, shape.source_length, shape.target_length)
        ]
        self.pairs = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1][0]))
        self.sizes = np.array([len(source) + len(target) for source, (target,) in self.pairs])
        self.target_tokens = int(np.mean([len(target) for _, (target,) in self.pairs]))
        gc.collect()  # the model that was timed before
        self.model = build_model(blueprint, vocabulary_of(tokenizer)).to(pick_device())

    def _each(self, work: Callable[[], object], seconds: float) -> float:
        """The median over about this long."""
        times: list[float] = []
        while not times or sum(times) < seconds:
            began = time.perf_counter()
            work()
            synchronize(self.model.device)
            times.append(time.perf_counter() - began)
        return median(times)

    def _strata(self) -> list[tuple[float, float]]:
        """Runs of the sorted pairs with equally many tokens: each one's share of the pairs, and mean size."""
        stratum = _STRATA * (self.sizes.cumsum() - 1) // self.sizes.sum()
        return [((stratum == i).mean(), self.sizes[stratum == i].mean()) for i in np.unique(stratum)]

    def _nearest(self, size: float, count: int) -> list[int]:
        return np.argsort(np.abs(self.sizes - size), kind="stable")[:count].tolist()

    def step_seconds(self, seconds: float) -> float:
        size, strata, batch_size = self.model.vocabulary.size, self._strata(), self.training.batch_size
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            write_pairs(Path(scratch), self.pairs, size)
            write_json(Path(scratch, "summary.json"), {"format": FORMAT, "vocab_size": size})
            pairs = TokenPairs(Path(scratch))
            self.model.prepare(pairs)
            trainer: Any = Trainer(self.model, pairs, self.training, seed=0)
            trainer.order = [
                np.sort(np.resize(self._nearest(mean, batch_size), batch_size)) for _, mean in strata
            ]
            trainer.step(len(strata) - 1)  # the first step also claims its memory
            return sum(
                share * self._each(partial(trainer.step, step), seconds / len(strata))
                for step, (share, _) in enumerate(strata)
            )

    def source_seconds(self, steps: int, k: int) -> float:
        """An untrained model does not know when to stop, so it must write a text of the usual length."""
        usual = max(1, self.target_tokens - 2)
        lengths = {"min_length": usual, "max_length": usual} if isinstance(self.model, NextToken) else {}
        maker = CandidateMaker(
            self.model.eval(), None, make_request(self.model.blueprint, None, steps, lengths)
        )
        mean = self.sizes.mean()
        sources = [
            self.pairs[i][0] for i in self._nearest(mean, max(8, int(_TOKENS_TO_DECODE / mean / k**0.5)))
        ]
        return self._each(lambda: list(maker.tokens(sources, range(k))), 0) / len(sources)
