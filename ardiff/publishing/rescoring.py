"""Checking a published report: its outputs are scored again, on data prepared afresh, with no model."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ardiff.core.errors import UserError
from ardiff.corpus.prepare import prepare
from ardiff.decoding.job import subset
from ardiff.metrics.judging import judging_on
from ardiff.metrics.settings import ScoringSettings
from ardiff.pipeline.params import Params
from ardiff.pipeline.scoring import score_outputs, taught_targets
from ardiff.reading.examples import Example, read_split
from ardiff.reporting.analysis.outputs import read_packed
from ardiff.reporting.analysis.study import DIVERSITY
from ardiff.reporting.tables.results_csv import read_scores
from ardiff.results.scores import Score


@dataclass(frozen=True)
class Comparison:
    """A published score, and what its outputs score now."""

    name: str
    published: float
    signature: str
    again: Score
    tolerance: float

    @property
    def differs(self) -> bool:
        value = self.again.value
        return value is not None and not math.isclose(
            value, self.published, rel_tol=0, abs_tol=self.tolerance
        )


def published_outputs(report: Path) -> pd.DataFrame:
    """The scores that can be checked. Self-BLEU cannot, as it needs every candidate."""
    scores = read_scores(report)
    scores["split"] = scores.split.where(scores.test_set.isna(), "test-" + scores.test_set.astype(str))
    scores = scores[scores.outputs.notna() & scores.value.notna() & (scores.protocol != DIVERSITY)]
    if scores.empty:
        raise UserError(
            f"{report} has no outputs to score: it is of its author's own data and was published without "
            "--with-texts, or has no main experiment, or was published before reports held them. "
            f"To check its figures, run it again with `ardiff init DIR --from {report}`."
        )
    return scores


def rescore(report: Path) -> Iterator[Comparison]:
    scores, params = published_outputs(report), Params.read(report / "params.yaml")
    for key, of_dataset in scores.groupby("dataset", sort=False):
        if key not in params.datasets:
            raise UserError(f"{report / 'params.yaml'} lacks the data set '{key}'. Restore that file.")
        dataset = params.datasets[key]
        # A reader need not have the further test sets whose outputs were withheld.
        tests = {
            name: at for name, at in dataset.corpus.tests.items() if f"test-{name}" in {*of_dataset.split}
        }
        protocols = dataset.scoring.chosen(report / "params.yaml", "datasets", key, "scoring")
        with tempfile.TemporaryDirectory() as scratch, judging_on("auto", Path(scratch, "judged.sqlite")):
            prepare(dataset.corpus.model_copy(update={"tests": tests}), Path(scratch))
            splits = {split: list(read_split(Path(scratch), split)) for split in of_dataset.split.unique()}
            taught = taught_targets(Path(scratch))
            scored = [
                (rows, _score(report, path, splits[split], int(n), dataset.scoring, taught))
                for (path, split, n), rows in of_dataset.groupby(["outputs", "split", "n"], sort=False)
            ]
        for rows, found in scored:
            for row in rows.itertuples():
                if (row.protocol, row.metric) not in found:
                    raise UserError(
                        f"{report}: results.csv has {row.metric} under {row.protocol}, which the protocols "
                        "of params.yaml do not give. Restore both files."
                    )
                again, tolerance = found[row.protocol, row.metric], protocols[row.protocol].tolerance
                yield Comparison(row.name, row.value, row.signature, again, tolerance)


def _score(
    report: Path, name: str, examples: list[Example], n: int, settings: ScoringSettings, taught: list[str]
) -> dict[tuple[str, str], Score]:
    path = report / name
    lines = read_packed(path).split("\n")[:-1]
    if len(lines) != n:
        raise UserError(f"{path} has {len(lines):,} lines, but {n:,} were scored. Restore it.")
    if len(examples) < n:
        raise UserError(
            f"{path} has {n:,} lines, but this copy of the data has only {len(examples):,} sources. "
            "Use the data that the report was made from."
        )
    order = subset(len(examples), n)
    by_index = dict(zip(sorted(order), lines, strict=True))
    outputs, references = [by_index[i] for i in order], [examples[i].references for i in order]
    sources = [examples[i].source for i in order]
    scores, _ = score_outputs(outputs, references, None, settings, "rescore", sources, taught)
    return {(score.protocol, score.metric): score for score in scores}
