"""A score as per-source statistics, so that any subset or resample of the sources can be scored again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ardiff.core.errors import UserError

CHRF_ORDER = 6
CHRF_BETA = 2
OF_REFERENCES = "reference_"  # before a metric's name: what the references themselves score on it
_LINEARISED = "linearised"
_SLOPE_STEP = 1e-6  # as a share of each total


@dataclass(frozen=True, eq=False)
class Measure:
    """`statistics` is [sources, s]; `kind` names the formula that turns its summed rows into a score."""

    kind: str
    statistics: np.ndarray

    def __post_init__(self) -> None:
        if self.kind not in (*_FORMULAS, _LINEARISED):
            raise UserError(f"scores of kind '{self.kind}' are unknown to this ardiff. Upgrade ardiff.")

    @classmethod
    def mean_of(cls, scores: np.ndarray) -> "Measure":
        """The mean of one score from 0 to 1 for each source."""
        return cls("mean", np.stack([scores, np.ones_like(scores)], axis=1))

    @property
    def value(self) -> float:
        """The score of all sources."""
        return float(self.score_totals(self.statistics.sum(axis=0, dtype=np.float64)))

    def head(self, n: int) -> "Measure":
        """The same measure on the first `n` sources."""
        return self._with(self.statistics[:n])

    def spread(self, scored: np.ndarray) -> "Measure":
        """With a row of zeros, which changes no score, for each source where `scored` is False."""
        rows = np.zeros((len(scored), self.statistics.shape[1]), self.statistics.dtype)
        rows[scored] = self.statistics
        return self._with(rows)

    def _with(self, statistics: np.ndarray) -> "Measure":
        return Measure(self.kind, statistics)

    def score_totals(self, totals: np.ndarray) -> np.ndarray:
        """Scores [...] of summed statistics [..., s]."""
        if self.kind == _LINEARISED:  # see `OwnFormula.storable`
            width = self.statistics.shape[1] // 2
            slopes, value = self.statistics[-1, width:-1], self.statistics[-1, -1]
            return value + (totals[..., :width] - self.statistics[:, :width].sum(axis=0)) @ slopes
        return 100 * _FORMULAS[self.kind](np.moveaxis(totals, -1, 0))

    def storable(self) -> "Measure":
        """A measure that its `kind` and `statistics` alone rebuild."""
        return self


class OwnFormula(Measure):
    """A measure with a user's formula. Where that is undefined for a subset, as 0 / 0 is, the score is 0."""

    def __init__(self, statistics: np.ndarray, formula: Callable[[np.ndarray], float]) -> None:
        super().__init__(_LINEARISED, statistics)
        self._formula = formula

    def _with(self, statistics: np.ndarray) -> Measure:
        return OwnFormula(statistics, self._formula)

    def score_totals(self, totals: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            scores = np.apply_along_axis(self._score, -1, totals)
        return np.where(np.isfinite(scores), scores, 0.0)

    def _score(self, totals: np.ndarray) -> float:
        try:
            return float(self._formula(totals.copy()))
        except (ArithmeticError, ValueError):  # as math.log(0) raises
            return 0.0

    def storable(self) -> Measure:
        """The report runs no user's code, yet it compares results on their first n sources, for any n.

        So row n also gets the formula's slopes and value at the totals of the first n sources. The value
        of every head is then exact, and its resamples are right to first order (the delta method).
        """
        totals = self.statistics.cumsum(axis=0)
        steps = _SLOPE_STEP * np.abs(self.statistics).cumsum(axis=0)
        values = self.score_totals(totals)
        rises = [self.score_totals(totals + steps * unit) - values for unit in np.eye(totals.shape[1])]
        slopes = ratio(np.column_stack(rises), steps)
        return Measure(_LINEARISED, np.column_stack([self.statistics, slopes, values]))


@dataclass(frozen=True)
class Scores:
    """What a protocol gives: its measures, the main one first, and why any metric could not run."""

    signature: str
    measures: dict[str, Measure]
    not_measured: dict[str, str] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, float]:
        return {name: measure.value for name, measure in self.measures.items()}


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and 0 where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def brevity_penalty(length: np.ndarray, reference_length: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(0, 1 - ratio(reference_length, length))) * (length > 0)


def _mean(totals: np.ndarray) -> np.ndarray:
    """Columns: a sum of scores from 0 to 1, and their number."""
    return ratio(totals[0], totals[1])


def _bleu(totals: np.ndarray, smooth: bool) -> np.ndarray:
    """Columns: output length, reference length, matches of each order, n-grams of each order.

    `smooth` is sacreBLEU's default: the j-th order without a match counts 2⁻ʲ matches.
    """
    matches, ngrams = np.split(totals[2:], 2)
    if smooth:
        halved = 0.5 ** np.cumsum(matches == 0, axis=0) * (matches[0] > 0)
        matches = np.where(matches > 0, matches, halved)
    precision = ratio(matches, ngrams).prod(axis=0) ** (1 / len(matches))
    return precision * brevity_penalty(totals[0], totals[1])


def _chrf(totals: np.ndarray) -> np.ndarray:
    """Columns, for each order in turn: output n-grams, reference n-grams, matches."""
    output, reference, matches = totals[0::3], totals[1::3], totals[2::3]
    orders = ((output > 0) & (reference > 0)).sum(axis=0)
    precision = ratio(ratio(matches, output).sum(axis=0), orders)
    recall = ratio(ratio(matches, reference).sum(axis=0), orders)
    return ratio((1 + CHRF_BETA**2) * precision * recall, CHRF_BETA**2 * precision + recall)


def _meteor(totals: np.ndarray) -> np.ndarray:
    """METEOR 1.5 with its English parameters (Denkowski and Lavie 2014), on the scorer's own 23 columns.

    Columns come as (output, reference) pairs: words, function words, then matched content and function
    words for each of four matchers. The last three are chunks, and matched words on either side.
    """
    alpha, beta, gamma, delta = 0.85, 0.2, 0.6, 0.75
    matcher_weights = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
    words, function_words = totals[0:2], totals[2:4]
    content, function = np.tensordot(matcher_weights, totals[4:20].reshape(4, 2, 2, *totals.shape[1:]), 1)
    precision, recall = ratio(
        delta * content + (1 - delta) * function,
        delta * (words - function_words) + (1 - delta) * function_words,
    )
    fragmentation = ratio(totals[20], (totals[21] + totals[22]) / 2)
    f_mean = ratio(precision * recall, alpha * precision + (1 - alpha) * recall)
    return f_mean * (1 - gamma * fragmentation**beta)


_FORMULAS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": _mean,
    "bleu": partial(_bleu, smooth=True),
    "coco-bleu": partial(_bleu, smooth=False),
    "chrf": _chrf,
    "meteor": _meteor,
}
