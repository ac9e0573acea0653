"""Which pairs a step trains on: a function of the seed and the step, so resuming needs no state."""

import numpy as np
from numpy.typing import NDArray

# Small batches are sorted by length in groups, which removes most of their padding. A large batch stays a
# random draw, and is sorted only within itself, into its passes.
_MOST_BATCHES_SORTED_TOGETHER, _MOST_PAIRS_SORTED_TOGETHER = 50, 3200


class BatchOrder:
    def __init__(self, lengths: NDArray[np.int64], batch_size: int, seed: int) -> None:
        self.lengths, self.batch_size, self.seed = lengths, batch_size, seed
        self.steps_per_epoch = -(-len(lengths) // batch_size)
        self._epoch, self._batches = 0, self._shuffle(0)

    def __getitem__(self, step: int) -> NDArray[np.int64]:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._shuffle(epoch)
        return self._batches[index]

    def _shuffle(self, epoch: int) -> NDArray[np.int64]:
        random = np.random.default_rng([self.seed, epoch])
        # Wrapping round fills the last batch.
        pairs = np.resize(random.permutation(len(self.lengths)), self.steps_per_epoch * self.batch_size)
        together = min(_MOST_BATCHES_SORTED_TOGETHER, max(1, _MOST_PAIRS_SORTED_TOGETHER // self.batch_size))
        group = np.arange(len(pairs)) // (together * self.batch_size)
        by_length = pairs[np.lexsort((self.lengths[pairs], group))]
        return random.permutation(by_length.reshape(-1, self.batch_size))
