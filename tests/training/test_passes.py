from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny
from ardiff.training.passes import Cutter

MODEL = tiny.model("transformer", 24)


def skewed(rows, seed=0):
    """Sorted lengths with a long tail, as sentences have."""
    random = np.random.default_rng(seed)
    sources = np.sort(3 + random.lognormal(2.7, 0.7, rows)).astype(np.int64)
    return sources, 2 + (sources * random.uniform(0.8, 1.2, rows)).astype(np.int64)


def counting_tokens(overhead, most_rows=10**6):
    cutter = Cutter(MODEL, False, most_rows)
    cutter.pair, cutter.overhead = lambda S, N: S + N, overhead
    return cutter


def padded(sources, targets, passes):
    return sum(len(rows) * (sources[rows].max() + targets[rows].max()) for rows in passes)


@given(st.integers(1, 300), st.integers(1, 9), st.integers(1, 300), st.integers(1, 5000), st.integers(0, 999))
def test_every_row_is_taken_once_and_within_the_limits(rows, processes, most_rows, room, overhead):
    (sources, targets), processes = skewed(rows, room), min(rows, processes)
    taken = []
    for rank in range(processes):
        cutter = counting_tokens(overhead, most_rows)
        cutter.room = room >> rank  # as after running out of memory, which each process does by itself
        for part in cutter.passes(sources, targets, rank, processes):
            assert len(part) == 1 or padded(sources, targets, [part]) <= cutter.room
            assert len(part) <= most_rows
            taken += part
    assert taken == list(range(rows))


@pytest.mark.parametrize("overhead", [0, 100, 500, 10**6])
def test_no_other_cut_between_blocks_is_cheaper(overhead):
    sources, targets = skewed(64)

    def work(passes):
        return padded(sources, targets, passes) + overhead * len(passes)

    every_cut = ([0, *cuts, 64] for n in range(8) for cuts in combinations(range(8, 64, 8), n))
    least = min(work([range(*ends) for ends in pairwise(cuts)]) for cuts in every_cut)
    assert work(counting_tokens(overhead).passes(sources, targets, 0, 1)) == least


def test_processes_get_about_as_many_padded_tokens():
    sources, targets = skewed(3072)
    shares = [counting_tokens(2000).passes(sources, targets, rank, 8) for rank in range(8)]
    tokens = [padded(sources, targets, passes) for passes in shares]
    assert max(tokens) < 1.15 * np.mean(tokens) and sum(tokens) < 1.35 * (sources + targets).sum()
