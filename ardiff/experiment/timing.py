"""What a model's training and decoding take on this machine, measured on a few of the user's examples."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from ardiff.core.files import write_json
from ardiff.corpus.arrays import FORMAT, TokenPairs, write_pairs
from ardiff.corpus.examples import Example
from ardiff.corpus.tokenizer import Tokenizer
from ardiff.decoding.candidates import CandidateMaker
from ardiff.experiment.own_tokens import encoded
from ardiff.models.blueprints import build_model
from ardiff.models.interfaces import NextToken
from ardiff.models.model import Blueprint
from ardiff.models.sampler import make_request
from ardiff.models.storage import vocabulary_of
from ardiff.nn.devices import pick_device, synchronize
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

_MOST_EXAMPLES = 2000
_TOKENS_TO_DECODE = 1500


def import_seconds() -> float:
    """What starting Python with torch takes. Every stage pays some multiple of it."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    return time.perf_counter() - began


class Stopwatch:
    """Training sorts its batches by length, so the timed examples are all of about the mean length."""

    def __init__(
        self, blueprint: Blueprint, training: TrainingSettings, tokenizer: Tokenizer, examples: list[Example]
    ) -> None:
        shape, self.training = blueprint.architecture, training
        few = examples[:: 1 + len(examples) // _MOST_EXAMPLES]
        pairs = [
            (s, each[:1]) for s, each in encoded(few, tokenizer, shape.source_length, shape.target_length)
        ]
        lengths = np.array([(len(source), len(targets[0])) for source, targets in pairs])
        self.tokens, self.target_tokens = lengths.sum(1).mean(), int(lengths[:, 1].mean())
        self.pairs = [pairs[i] for i in np.argsort(np.abs(lengths.sum(1) - self.tokens))]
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

    def step_seconds(self, seconds: float) -> float:
        size = self.model.vocabulary.size
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            write_pairs(Path(scratch), self.pairs[: self.training.batch_size], size)
            write_json(Path(scratch, "summary.json"), {"format": FORMAT, "vocab_size": size})
            pairs = TokenPairs(Path(scratch))
            self.model.prepare(pairs)
            trainer = Trainer(self.model, pairs, self.training, seed=0)
            for _ in range(2):  # the first steps also claim their memory
                trainer.step(0)
            return self._each(lambda: trainer.step(0), seconds)

    def source_seconds(self, steps: int, k: int) -> float:
        """An untrained model does not know when to stop, so it must write a text of the usual length."""
        usual = max(1, self.target_tokens - 2)
        lengths = {"min_length": usual, "max_length": usual} if isinstance(self.model, NextToken) else {}
        maker = CandidateMaker(
            self.model.eval(), None, make_request(self.model.blueprint, None, steps, lengths)
        )
        sources = [
            source for source, _ in self.pairs[: max(8, int(_TOKENS_TO_DECODE / self.tokens / k**0.5))]
        ]
        return self._each(lambda: list(maker.tokens(sources, range(k))), 0) / len(sources)
