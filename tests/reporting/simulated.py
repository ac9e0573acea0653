"""Studies whose truth is known, for counting how often a verdict is wrong.

`python tests/reporting/simulated.py TRIALS` prints the rates over a wider range than the tests cover.
"""

import sys
from itertools import product

import numpy as np

from ardiff.reporting.analysis.differences import RISK, corrected, over_seeds
from ardiff.reporting.analysis.study import Estimate

SOURCES, RESAMPLES = 40, 300


def share_found(trials, seeds, luck, effect=0.0, own_share=0.5, lopsided=1.0):
    """The share of studies that call any model different from the first.

    `seeds` has each model's count. `luck` is the deviation between seeds, and `effect` the others' true
    lead, both in units of the error that the sources alone give one training. Of that error's variance,
    `own_share` is each seed's own, and the rest its model's. The first model's luck is `lopsided` times more.
    """
    random = np.random.default_rng([*seeds, round(100 * luck)])
    found = 0
    for trial in range(trials):
        if trial % 20 == 0:
            weights = random.multinomial(SOURCES, np.full(SOURCES, 1 / SOURCES), RESAMPLES).T / SOURCES
        difficulty, models = random.normal(0, 3, SOURCES), []
        for i, count in enumerate(seeds):
            of_model, of_seeds = random.normal(size=SOURCES), random.normal(size=(count, SOURCES))
            errors = difficulty + np.sqrt(1 - own_share) * of_model + np.sqrt(own_share) * of_seeds
            scores = np.sqrt(SOURCES) * errors + random.normal(0, luck * (1 if i else lopsided), (count, 1))
            scores = scores + effect if i else -scores
            models.append(dict(enumerate(map(Estimate, scores.mean(axis=1), scores @ weights))))
        first, *others = models
        found += min(corrected([over_seeds([other, first], SOURCES).p() for other in others])) < RISK
    return found / trials


if __name__ == "__main__":
    designs = [(2, 2), (3, 3), (5, 5), (2, 5), (5, 3), (2,) * 6, (3,) * 6, (5,) * 6]
    lucks = [0, 1, 3, 10]
    print("seeds, lopsided luck; then the per cent called different, for a luck of", lucks)
    for design, lopsided in product(designs, (1, 5)):
        rates = [share_found(int(sys.argv[1]), design, luck, lopsided=lopsided) for luck in lucks]
        print(design, lopsided, *(f"{100 * rate:.1f}" for rate in rates), flush=True)
