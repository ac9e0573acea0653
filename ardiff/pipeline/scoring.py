"""Scoring one configuration's outputs, and remembering the result."""

import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ardiff.core.errors import warn
from ardiff.metrics.cleaning import cleaned, cleaner, signed
from ardiff.metrics.diversity import self_bleu
from ardiff.metrics.intervals import interval
from ardiff.metrics.judging import judging_on
from ardiff.metrics.measure import Scores
from ardiff.metrics.protocol import scored_rows
from ardiff.metrics.settings import ScoringSettings
from ardiff.pipeline.runtime import Context
from ardiff.pipeline.workspace import read_plan, work_folder
from ardiff.reading.examples import read_split
from ardiff.results.scores import Score
from ardiff.results.statistics import write_arrays

# The scores, and by their `statistics` keys the rows that each was summed from.
Scored = tuple[list[Score], dict[str, NDArray[np.float64]]]
_TAUGHT_TARGETS = 2_000


@contextmanager
def judging_as_planned() -> Iterator[None]:
    """Pretrained scorers use the experiment's device, and remember each text across cells and runs."""
    with judging_on(read_plan(Context, "context").runtime.device, work_folder("score") / "judged.sqlite"):
        yield


def taught_targets(folder: Path) -> list[str]:
    """Enough of a prepared data set's training targets to show how they are written."""
    return [example.references[0] for example in islice(read_split(folder, "train"), _TAUGHT_TARGETS)]


def score_outputs(
    outputs: Sequence[str],
    references: list[list[str]],
    pools: list[list[str]] | None,
    settings: ScoringSettings,
    key: str,
    sources: Sequence[str] | None = None,
    taught: Sequence[str] | None = (),
    removed: Sequence[str] = (),
    warns: bool = True,
) -> Scored:
    """Under each of the data set's protocols, and for diversity if there are pools.

    `taught` holds training targets, for which the references stand in if it is empty. It is None for
    outputs that no model of ours wrote, which are cleaned as `ardiff score` cleans a file. `removed` names
    what was taken out of those when they were read.
    """
    if taught is not None and not taught:
        taught = [text for texts in references for text in texts]
    found: dict[str, Scores] = {}
    for name, chosen in settings.chosen("params.yaml", "scoring").items():
        texts = cleaned(chosen, outputs, [references], taught)
        scored = np.array(scored_rows(texts.references))
        cautions = chosen.cautions(texts.outputs, [text for row in texts.references for text in row])
        if not scored.all():
            cautions.append(
                f"{(~scored).sum():,} of {len(scored):,} sources have no reference, and are left out."
            )
        for caution in cautions if warns else []:
            _warn_once(caution)
        # Each row is a whole example already, and must stay a row so that results can be paired.
        result = chosen.score(texts.outputs, texts.references, None if chosen.groups_rows else sources)
        measures = {metric: measure.spread(scored) for metric, measure in result.measures.items()}
        found[name] = signed(replace(result, measures=measures), [*removed, *texts.names])
    if pools:
        clean, names = cleaner(taught or ())
        found["self-bleu"] = signed(self_bleu(list(map(clean, pool)) for pool in pools), names)
    scores, statistics = [], {}
    for protocol, result in found.items():
        for metric, measure in result.measures.items():
            low, high = interval(measure)
            stored = measure.storable()
            statistics[name := f"{key}-{protocol}-{metric}"] = stored.statistics
            scores.append(
                Score(
                    protocol=protocol,
                    metric=metric,
                    signature=result.signature,
                    value=measure.value,
                    ci_low=low,
                    ci_high=high,
                    aggregate=stored.kind,
                    statistics=name,
                )
            )
        scores += [
            Score(protocol=protocol, metric=metric, signature=result.signature, not_measured=why)
            for metric, why in result.not_measured.items()
        ]
    return scores, statistics


_warn_once = cache(warn)  # a run scores many configurations, which share their faults


def remembered(path: Path, compute: Callable[[], Scored]) -> Scored:
    with suppress(FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError), np.load(path) as stored:
        scores = [Score.model_validate(row) for row in json.loads(stored["scores"].item())]
        return scores, {row.statistics: stored[row.statistics] for row in scores if row.statistics}
    scores, statistics = compute()
    if not any(row.not_measured for row in scores):  # or installing the missing scorer would change nothing
        write_arrays(
            path, {"scores": np.array(json.dumps([row.model_dump() for row in scores])), **statistics}
        )
    return scores, statistics


def metric_values(scores: list[Score]) -> dict[str, float]:
    """By metric, with the protocol in front where an earlier protocol has taken the name."""
    values: dict[str, float] = {}
    for row in scores:
        if row.value is not None:
            values[f"{row.protocol}/{row.metric}" if row.metric in values else row.metric] = row.value
    return values
