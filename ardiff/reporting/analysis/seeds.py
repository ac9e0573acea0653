"""The difference between two models over their training seeds, with the luck of training in its interval."""

import numpy as np
from scipy.special import stdtrit

from ardiff.reporting.analysis.study import Estimate, Study, mean
from ardiff.results.scores import Result


def quality_by_seed(study: Study, result: Result, n: int) -> dict[int, Estimate]:
    return {study.model(repeat).seed: study.quality(repeat, n) for repeat in study.seeds(result)}


def _mean_with_luck(estimates: list[Estimate], shuffle: np.random.Generator) -> Estimate:
    """Student's t gives the mean's error. Resampling so few seeds would make the interval far too narrow."""
    average, seeds = mean(estimates), len(estimates)
    if seeds == 1:
        return average
    error = np.std([estimate.value for estimate in estimates], ddof=1) / np.sqrt(seeds)
    levels = (shuffle.permutation(len(average.draws)) + 0.5) / len(average.draws)
    return Estimate(average.value, average.draws + error * stdtrit(seeds - 1, levels))


def difference_over_seeds(study: Study, ours: Result, rival: Result, n: int) -> Estimate:
    """Equal seeds give equal batches, and often equal first weights, so they are compared pair by pair."""
    first, second = quality_by_seed(study, ours, n), quality_by_seed(study, rival, n)
    shuffle = np.random.default_rng(0)
    if first.keys() == second.keys():
        return _mean_with_luck([first[seed] - second[seed] for seed in first], shuffle)
    return _mean_with_luck([*first.values()], shuffle) - _mean_with_luck([*second.values()], shuffle)
