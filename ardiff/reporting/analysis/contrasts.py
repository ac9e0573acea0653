"""Setting some results against others. A user's comparisons and the paper's claims are all judged here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ardiff.reporting.analysis.differences import RISK, Difference, corrected, over_seeds
from ardiff.reporting.analysis.study import Estimate, Study, budget, grouped, mean, shared_sources
from ardiff.results.scores import Result

# Below this, a bootstrap says too little about the sources.
MIN_SOURCES = 20

Measurer = Callable[[Study, Result, int], Estimate]


@dataclass(frozen=True)
class Contrast:
    """Whether the scores of `ours`, less those of `theirs`, exceed `threshold`."""

    ours: list[Result]
    theirs: list[Result]
    threshold: float = 0.0
    measure: Measurer = Study.quality
    void: str = ""  # why it can show nothing, however it falls


@dataclass(frozen=True)
class Verdict:
    contrast: Contrast
    difference: Difference
    p: float  # corrected for the contrasts that were judged with it
    n: int
    seeds: list[int]  # how many each model has
    results: list[Result]  # of every seed
    void: str
    equal_budgets: bool

    @property
    def side(self) -> int:
        """1 above the threshold, -1 below it, and 0 where that is unclear. One seed's side proves nothing."""
        if self.void or self.p >= RISK:
            return 0
        return 1 if self.difference.value > self.contrast.threshold else -1

    @property
    def one_seed(self) -> bool:
        return min(self.seeds) == 1


def mean_quality(study: Study, result: Result, n: int) -> float:
    """Over its seeds."""
    return mean([study.quality(repeat, n) for repeat in study.seeds(result)]).value


def _alone(study: Study, contrast: Contrast) -> Verdict:
    signed = [(1, row) for row in contrast.ours] + [(-1, row) for row in contrast.theirs]
    n = shared_sources(row for _, row in signed)
    models, results = [], []
    for terms in grouped(signed, lambda term: term[1].model).values():
        repeats = [{study.model(each).seed: each for each in study.seeds(row)} for _, row in terms]
        seeds = [seed for seed in repeats[0] if all(seed in own for own in repeats)]
        results += [own[seed] for own in repeats for seed in seeds]
        scores = [
            {seed: contrast.measure(study, own[seed], n) * sign for seed in seeds}
            for (sign, _), own in zip(terms, repeats, strict=True)
        ]
        models.append({seed: mean([own[seed] for own in scores]) * len(scores) for seed in seeds})
    difference = over_seeds(models, n)
    return Verdict(
        contrast,
        difference,
        difference.p(contrast.threshold),
        n,
        seeds=[len(own) for own in models],
        results=results,
        void=f"there are fewer than {MIN_SOURCES} sources" if n < MIN_SOURCES else contrast.void,
        equal_budgets=len({budget(study.model(row)) for row in results}) == 1,
    )


def judge(study: Study, contrasts: list[Contrast]) -> list[Verdict]:
    """Together, so that the more there are, the more each must show."""
    alone = [_alone(study, contrast) for contrast in contrasts]
    ps = corrected([verdict.p for verdict in alone])
    return [replace(verdict, p=p) for verdict, p in zip(alone, ps, strict=True)]
