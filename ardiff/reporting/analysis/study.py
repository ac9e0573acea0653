"""The results of one data set and split, and paired bootstrap estimates from them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ardiff.metrics.intervals import resample
from ardiff.metrics.measure import Measure
from ardiff.reporting.analysis.names import (
    dataset_label,
    decoding_label,
    listed,
    method,
    metric_label,
    model_label,
    quality_label,
    quality_metrics,
)
from ardiff.results.scores import Baseline, Kind, Result, Results, Score, TrainedModel

DIVERSITY = "self-bleu"
PAPER_STEPS = 20
PAPER_ANCHOR = 2.0
LEARNED = 3.0  # BLEU or ROUGE-2: every system in the paper's tables scores more

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def learning_metric(quality: list[str]) -> str | None:
    """The one that `LEARNED` applies to. A user's metric has its own scale."""
    # Common words in any order earn ROUGE-1 and ROUGE-L, but not ROUGE-2.
    return next((metric for metric in ("rouge2", "bleu4", "bleu") if metric in quality), None)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def shared_sources(results: Iterable[Result]) -> int:
    return min(result.n for result in results)


def decoding(result: Result) -> tuple[str, int | None, int]:
    return method(result), result.steps, result.k


def is_pro_rata(result: Result) -> bool:
    """Whether its seconds are a share of a larger pool's."""
    return result.k < result.pool


def is_plain(result: Result) -> bool:
    """Whether it is skipping or beam search, at the model's own settings."""
    return result.sampler in ("skip", "beam") and not result.variant


def cheapest(results: list[Result]) -> Result:
    """Of one model's rows with the most sources, the one with the smallest steps × k."""
    return min(results, key=lambda r: (-r.n, (r.steps or 1) * r.k, r.sampler != "greedy", not is_plain(r)))


def costliest(results: list[Result]) -> Result:
    """Of one model's plainly decoded rows with the most sources, the one with the largest steps × k."""
    return max(results, key=lambda result: (is_plain(result), result.n, (result.steps or 1) * result.k))


def milliseconds(result: Result) -> float:
    """Per source."""
    return 1000 * result.seconds / result.n


def is_trial(result: Result) -> bool:
    """Whether it only serves to choose settings."""
    return set(result.kinds) <= {"ingredients", "tuning"}


def budget(model: TrainedModel) -> tuple[int | None, ...]:
    return tuple(model.training.get(key) for key in ("steps", "batch_size"))


def examples_seen(model: TrainedModel) -> int | None:
    """Over the whole of its training, counting an example each time that it comes round."""
    updates, batch = budget(model)
    return updates * batch if updates and batch and not model.imported else None


def _part_choices(key: str, part: dict[str, object] | None) -> dict[str, object]:
    """The anchor has a field of its own."""
    settings = {name: value for name, value in (part or {}).items() if name != "anchor"}
    return {key if name == "name" else f"{key}.{name}": value for name, value in settings.items()}


def _choices(model: TrainedModel) -> dict[str, object]:
    teacher = model.teacher
    return {
        **model.model_dump(include={"family", "anchor", "seed"}),
        **_part_choices("noise_schedule", model.noise_schedule),
        **_part_choices("timestep_function", model.timestep_function),
        **{f"network.{key}": value for key, value in model.network.items()},
        **{key: value for key, value in model.training.items() if key != "validation"},
        **model.options,
        "teacher": teacher and teacher.model,
        "teacher's outputs": teacher and teacher.outputs,
        "teacher's weights": teacher and teacher.weights,
    }


def differences(first: TrainedModel, second: TrainedModel) -> dict[str, object]:
    """The second model's settings, where they are not the first's."""
    old, new = _choices(first), _choices(second)
    return {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}


def find_score(result: Result | Baseline, protocol: str, metric: str) -> Score | None:
    return next((s for s in result.scores if (s.protocol, s.metric) == (protocol, metric)), None)


def metrics_of(results: Iterable[Result], protocol: str) -> list[str]:
    return list(dict.fromkeys(s.metric for r in results for s in r.scores if s.protocol == protocol))


@dataclass(frozen=True)
class Estimate:
    """A value and its bootstrap replicates. Equal n means equal resamples, so differences are paired."""

    value: float
    draws: NDArray[np.float64]

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.draws * factor)

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.percentile(self.draws, [2.5, 97.5])
        return float(low), float(high)


def mean(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(
        float(np.mean([e.value for e in estimates])), np.mean([e.draws for e in estimates], axis=0)
    )


class Study:
    """Results that can be paired source by source."""

    def __init__(
        self, name: str, run: Results, results: list[Result], statistics: Mapping[str, NDArray[np.float64]]
    ) -> None:
        self.name, self.run = name, run
        self.dataset, self.split = run.datasets[results[0].dataset], results[0].split
        self.test_set = self.split.partition("-")[2]  # the name of a further one
        sets = {"test": "test set", "valid": "validation set"}
        self.set_label = sets.get(self.split, f"test set {self.test_set}")
        self.title = f"{dataset_label(self.dataset)}, {self.set_label}"
        self.results = sorted(results, key=self._order)
        protocols = (score.protocol for result in results for score in result.scores)
        self.protocols = [protocol for protocol in dict.fromkeys(protocols) if protocol != DIVERSITY]
        self.protocol = self.protocols[0] if self.protocols else "bleu"
        metrics = metrics_of(results, self.protocol)
        self.quality_metrics = quality_metrics(metrics)
        self.quality_label = quality_label(self.quality_metrics)
        self._learning_metric = learning_metric(self.quality_metrics)
        self.learning_label = metric_label(self._learning_metric or self.quality_metrics[0])
        here = results[0].dataset, self.split
        rivals = [b for b in run.baselines if (b.dataset, b.split) == here and self.has_quality(b)]
        self.baselines, self.outside = ([b for b in rivals if b.outside is each] for each in (False, True))
        self._statistics = statistics
        self._estimates: dict[tuple[str, int], Estimate] = {}

    def _order(self, result: Result) -> tuple[object, ...]:
        model = self.model(result)
        family = [other.family for other in self.run.models.values()].index(model.family)
        place = list(self.run.models).index(result.model)
        return family, model.repeats is not None, place, result.sampler != "skip", result.steps or 0, result.k

    def model(self, result: Result) -> TrainedModel:
        return self.run.models[result.model]

    def model_label(self, result: Result) -> str:
        return model_label(self.run, result.model)

    def label(self, result: Result) -> str:
        return f"{self.model_label(result)}, {decoding_label(result)}"

    def timed_on(self, results: Iterable[Result]) -> str:
        """A sentence that names the machines of these results' times."""
        machines = grouped(results, self.run.machine)
        if len(machines) == 1:
            return f"Timed on {next(iter(machines))}."
        each = [
            f"Timed on {machine}: {listed(list(dict.fromkeys(map(self.model_label, rows))))}."
            for machine, rows in machines.items()
        ]
        return " ".join(["Times from different machines do not compare.", *each])

    def seed_groups(self, kind: Kind | None = None) -> list[list[Result]]:
        """Results that differ only in their training seed, the repeated model's first."""
        chosen = (result for result in self.results if kind is None or kind in result.kinds)
        return list(grouped(chosen, lambda r: (self.model(r).repeats or r.model, decoding(r), r.n)).values())

    def of(self, kind: Kind | None = None) -> list[Result]:
        """The results of one kind of experiment, or of all, without their seed repeats."""
        return [group[0] for group in self.seed_groups(kind)]

    def _quality_scores(self, result: Result | Baseline) -> list[Score]:
        scores = [find_score(result, self.protocol, metric) for metric in self.quality_metrics]
        return [score for score in scores if score and score.statistics]

    def has_quality(self, result: Result | Baseline) -> bool:
        return len(self._quality_scores(result)) == len(self.quality_metrics)

    def scored(self, kind: Kind | None = None, family: str | None = None) -> list[Result]:
        """Those of `of(kind)` whose quality was measured."""
        return [r for r in self.of(kind) if self.has_quality(r) and family in (None, self.model(r).family)]

    def estimate(self, score: Score, n: int) -> Estimate:
        """A score on the first `n` sources."""
        assert score.aggregate and score.statistics
        key = score.statistics, n
        if key not in self._estimates:
            measure = Measure(score.aggregate, self._statistics[score.statistics]).head(n)
            self._estimates[key] = Estimate(measure.value, resample(measure))
        return self._estimates[key]

    def quality(self, result: Result | Baseline, n: int | None = None) -> Estimate:
        return mean([self.estimate(score, n or result.n) for score in self._quality_scores(result)])

    def unlearned(self, results: Iterable[Result]) -> list[str]:
        """The labels of these results' models that stay below `LEARNED`, however they are decoded."""
        if self._learning_metric is None:
            return []
        scores = ((r.model, find_score(r, self.protocol, self._learning_metric)) for r in self.results)
        learned = {model for model, score in scores if score and (score.value or 0) >= LEARNED}
        return list(dict.fromkeys(self.model_label(r) for r in results if r.model not in learned))

    def seeds(self, result: Result) -> list[Result]:
        """`result`, then one result of each other training seed."""
        group = next(group for group in self.seed_groups() if any(other is result for other in group))
        repeats = {other.model: other for other in group if other.model != result.model}
        return [result, *filter(self.has_quality, repeats.values())]
