"""The statistics of verdicts, against SciPy's tests and against studies whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from ardiff.metrics.intervals import resample
from ardiff.metrics.measure import Measure
from ardiff.reporting.analysis.differences import corrected, over_seeds
from ardiff.reporting.analysis.study import Estimate
from reporting.simulated import share_found


def difference(ours, theirs, their_first_seed=0):
    """Each is [seeds, sources]."""

    def estimates(scores, first_seed):
        measures = (Measure.mean_of(row / 100) for row in np.asarray(scores, float))
        return dict(enumerate((Estimate(each.value, resample(each)) for each in measures), first_seed))

    rival = estimates(-np.asarray(theirs), their_first_seed)
    return over_seeds([estimates(ours, 0), dict(reversed(rival.items()))], len(ours[0]))


def on_equal_sources(scores):
    return np.repeat(np.asarray(scores)[:, None], 30, axis=1)


def test_one_seed_gets_a_paired_t_test_over_the_sources():
    random = np.random.default_rng(0)
    ours, theirs = random.normal(50, 10, 200) + random.normal([[1], [0]], 2, (2, 200))
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert difference([ours], [theirs]).interval == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("seeds", [2, 3, 6])
def test_equal_seeds_get_a_paired_t_test_over_the_seeds(seeds):
    ours, theirs = np.random.default_rng(seeds).normal([[51], [50]], 1, (2, seeds))
    found, expected = (
        difference(on_equal_sources(ours), on_equal_sources(theirs)),
        stats.ttest_rel(ours, theirs),
    )
    assert (*found.interval, found.p()) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_other_seeds_are_not_paired():
    ours, theirs = [51, 53, 55], [50, 52, 54, 51, 53]
    low, high = difference(on_equal_sources(ours), on_equal_sources(theirs), 7).interval
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert low < welch.low < 0 and welch.high < high < 1.4 * welch.high


def test_noise_on_single_sources_is_counted_once():
    """With nothing but such noise, the seeds and the sources each see the whole variance."""
    ours, theirs = np.random.default_rng(0).normal(50, 10, (2, 100, 100))
    found = difference(ours, theirs)
    assert sum(part.size for part in found.parts) == pytest.approx(2 * 10**2 / 100**2, rel=0.3)


def test_seeds_that_happen_to_agree_leave_the_doubt_of_the_sources():
    ours = np.random.default_rng(0).normal(0, 10, (2, 100))
    ours -= ours.mean(axis=1, keepdims=True)
    expected = stats.ttest_1samp(ours.mean(axis=0), 0).confidence_interval()
    assert difference(ours, np.zeros((2, 100))).interval == pytest.approx(expected, rel=0.1)


def test_holms_correction_by_hand():
    assert corrected([0.04, 0.01, 0.6, 0.011, 0.7]) == pytest.approx([0.12, 0.05, 1, 0.05, 1])


@pytest.mark.parametrize(
    ("seeds", "luck"),
    [((2, 2), 0), ((2, 2), 2), ((3, 3), 2), ((5, 5), 0.5), ((5, 5), 10), ((2, 5), 3), ((3, 3, 3, 3), 5)],
)
def test_equal_models_are_called_different_at_most_5_times_in_100(seeds, luck):
    assert share_found(300, seeds, luck) <= stats.binom.ppf(0.99, 300, 0.05) / 300


@pytest.mark.parametrize(("seeds", "effect"), [((3, 3), 7), ((5, 5), 5), ((3, 5), 6)])
def test_a_real_difference_is_found(seeds, effect):
    assert share_found(100, seeds, luck=1, effect=effect) > 0.8
