"""Cutting a sorted batch into shares for the processes, and each share into passes.

A pass is padded to its longest pair, so many passes waste little, but each has a cost of its own.
A row keeps its number in the batch, and with it its noise, so no cut changes the update.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ardiff.models.memory import Footprint, room_for
from ardiff.models.model import Model
from ardiff.nn.devices import bucket

# Cuts fall only between blocks of rows, because a card is quickest on a few shapes.
_MOST_BLOCKS, _FEWEST_ROWS = 16, 8  # of one process, and in one block
# What it costs to start a layer's operations, as the bytes of activations that take as long.
_START_ON_CPU, _START_ON_CARD = 2**21, 2**28


def _equal_shares(work: NDArray[np.float64], processes: int) -> list[tuple[int, int]]:
    """Where each one's blocks start and stop. Their middles lie in its part of all the work."""
    owners = (work.cumsum() - work / 2) * processes // work.sum()
    return list(pairwise(owners.searchsorted(range(processes + 1)).tolist()))


class Cutter:
    """Work is measured in the bytes that a pass keeps, which grow with its padded tokens."""

    def __init__(self, model: Model, frozen_encoder: bool, most_rows: int) -> None:
        footprint, shape = Footprint.of(model.blueprint, model.vocabulary.size), model.architecture
        device, layers = model.device, footprint.encoder_layers + footprint.decoder_layers
        self.pair: Callable[[int, int], int] = cache(
            lambda S, N: footprint.training(
                bucket(S, shape.source_length, device), bucket(N, shape.target_length, device), frozen_encoder
            )
        )
        start = _START_ON_CPU if device.type == "cpu" else _START_ON_CARD
        self.overhead = layers * start + sum(weight.nbytes for weight in model.parameters())
        self.most_rows, self.room = most_rows, room_for(model)  # the processes need not agree on these

    def passes(
        self, sources: NDArray[np.int64], targets: NDArray[np.int64], rank: int, processes: int
    ) -> list[range]:
        """The rows that one process takes, of a batch whose pairs have these lengths."""
        blocks = processes * min(_MOST_BLOCKS, max(1, len(sources) // processes // _FEWEST_ROWS))
        edges = len(sources) * np.arange(blocks + 1) // blocks
        S, N = (np.maximum.reduceat(side, edges[:-1]).tolist() for side in (sources, targets))

        def cut(first: int, stop: int) -> tuple[int, list[int]]:
            return self._cheapest_cuts(edges[first : stop + 1].tolist(), S[first:stop], N[first:stop])

        work = np.diff(edges) * np.array(list(map(self.pair, S, N)), float)
        if processes > 1:
            # A first sharing shows what padding and overhead add, which is most among the long pairs.
            for first, stop in _equal_shares(work, processes):
                work[first:stop] *= cut(first, stop)[0] / max(1, work[first:stop].sum())
        _, cuts = cut(*_equal_shares(work, processes)[rank])
        return [rows for ends in pairwise(cuts) for rows in self._within_limits(sources, targets, *ends)]

    def _cheapest_cuts(self, edges: list[int], S: list[int], N: list[int]) -> tuple[int, list[int]]:
        """The work, and the cuts. Block i lies from edges[i] to edges[i + 1], and is S[i] and N[i] wide."""
        best = [(0, edges[:1])]  # for the first 0, 1, 2, … blocks
        for j in range(1, len(edges)):
            work, cuts = min(
                (work + (edges[j] - edges[i]) * self.pair(max(S[i:j]), max(N[i:j])), cuts)
                for i, (work, cuts) in enumerate(best)
            )
            best.append((work + self.overhead, [*cuts, edges[j]]))
        return best[-1]

    def _within_limits(
        self, sources: NDArray[np.int64], targets: NDArray[np.int64], first: int, stop: int
    ) -> Iterator[range]:
        def work(end: int) -> int:
            return (end - first) * self.pair(int(sources[first:end].max()), int(targets[first:end].max()))

        while first < stop:
            size = self.most_rows
            while work(end := min(first + size, stop)) > self.room and size > 1:
                size = -(-size // 2)
            yield range(first, end)
            first = end
