"""The error of a difference between models, over both the choice of sources and the luck of training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from ardiff.reporting.analysis.study import Estimate

RISK = 0.05
_LEAST_P = 1e-12


class Variance(NamedTuple):
    size: float
    freedom: int  # the degrees of freedom of its estimate

    def squared_reach(self, risk: float) -> float:
        return self.size * float(stdtrit(self.freedom, risk / 2)) ** 2


@dataclass(frozen=True)
class Difference:
    value: float
    parts: list[Variance]  # independent, and together the whole
    of_sources: Variance  # what a paired bootstrap alone would find

    def reach(self, risk: float) -> float:
        """Half the width of the interval that misses with this probability.

        Each part gets its own t quantile (Banerjee 1961). One quantile for their sum, at Welch and
        Satterthwaite's degrees of freedom, errs far too often when two or three seeds happen to agree.
        """
        whole = sum(part.squared_reach(risk) for part in self.parts)
        return float(np.sqrt(max(whole, self.of_sources.squared_reach(risk))))

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.reach(RISK), self.value + self.reach(RISK)

    def p(self, threshold: float = 0.0) -> float:
        """Two-sided: the risk at which the interval just reaches `threshold`."""
        if (gap := abs(self.value - threshold)) < 1e-9:  # rounding alone
            return 1.0
        if self.reach(_LEAST_P) <= gap:
            return _LEAST_P
        return float(brentq(lambda risk: self.reach(risk) - gap, _LEAST_P, 1))


def over_seeds(models: Sequence[dict[int, Estimate]], n: int) -> Difference:
    """The sum of the models' means over their seeds. Each maps a seed to its signed score on `n` sources.

    A model with one seed adds no luck of training to the interval, since that is then unknown.
    """
    # [seeds, 1 + resamples]: the score, and then its draws.
    groups = [np.array([[own[seed].value, *own[seed].draws] for seed in sorted(own)]) for own in models]
    if all(own.keys() == models[0].keys() for own in models):
        # Equal seeds give equal batches, and often equal first weights, so much luck cancels in each pair.
        groups = [np.sum(groups, axis=0)]
    total = np.sum([group.mean(axis=0) for group in groups], axis=0)
    freedom = max(n - 1, 1)
    unbiased = n / freedom  # a bootstrap's variance is that much too small
    shared = sources = unbiased * total[1:].var()
    parts = []
    for group in groups:
        if (seeds := len(group)) > 1:
            parts.append(Variance(group[:, 0].var(ddof=1) / seeds, seeds - 1))
            # The seeds also differ by their luck on single sources, which the bootstrap has counted too.
            errors = group[:, 1:] - group[:, 1:].mean(axis=1, keepdims=True)
            shared -= unbiased * errors.var(axis=0, ddof=1).mean() / seeds
    parts.append(Variance(max(shared, 0.0), freedom))
    return Difference(float(total[0]), parts, Variance(sources, freedom))


def corrected(ps: Sequence[float]) -> list[float]:
    """Holm's p-values, with which the risk of any false finding among them all is that of one test."""
    order = np.argsort(ps, kind="stable")
    rising = np.maximum.accumulate(np.asarray(ps)[order] * np.arange(len(ps), 0, -1))
    return np.minimum(rising, 1)[np.argsort(order)].tolist()
