"""A rerun's scores beside the published ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from ardiff.reporting.analysis.names import decoding_label, listed, metric_label
from ardiff.reporting.analysis.study import Study
from ardiff.reporting.layout.document import Cell, Figure, Section, Table, number
from ardiff.reporting.tables.results_csv import CONFIGURATION, read_scores
from ardiff.results import runs
from ardiff.results.scores import Baseline, Result, Results, Score, TrainedModel

IDENTICAL, WITHIN, DIFFERENT = "identical", "within the seeds' spread", "different"
NO_SPREAD = "different, with no known spread"
OTHER_DATA, OTHER_SCORER, NOT_MEASURED = "from other data", "from another scorer", "not measured now"
_MEANINGS = {
    NO_SPREAD: "The published report has one seed for these, so it cannot say how much chance moves them.",
    OTHER_DATA: "Scores from other data do not compare: the hash of the prepared examples differs.",
    OTHER_SCORER: "Scores from another scorer may not compare: the signatures differ.",
}
_ROUNDING = 1e-6  # points: sums of floats may end differently on another machine
_MOST_ROWS_SHOWN = 40


def seed_spread(values: list[float]) -> tuple[float, float] | None:
    """Where one more seed falls 95% of the time. The range of three seeds would miss every second one."""
    if (seeds := len(values)) < 2:
        return None
    margin = float(stdtrit(seeds - 1, 0.975)) * stdev(values) * sqrt(1 + 1 / seeds)
    return mean(values) - margin, mean(values) + margin


@dataclass(frozen=True)
class PublishedScore:
    value: float
    signature: str
    data_hash: str | None
    spread: tuple[float, float] | None
    of_model: bool  # a baseline has no seeds

    def verdict(self, now: Score, data_hash: str) -> str:
        if now.value is None:
            return NOT_MEASURED
        if abs(now.value - self.value) <= _ROUNDING:
            return IDENTICAL
        if self.data_hash not in (None, data_hash):
            return OTHER_DATA
        if now.signature != self.signature:
            return OTHER_SCORER
        if self.spread:
            return WITHIN if self.spread[0] <= now.value <= self.spread[1] else DIFFERENT
        return NO_SPREAD if self.of_model else DIFFERENT


class Published:
    """From the two files that the reports of every release have."""

    def __init__(self, folder: Path) -> None:
        rows = read_scores(folder).query("origin == 'measured'").dropna(subset="value")
        self.export = runs.RunExport.read(folder / runs.FILE)
        hashes = {run.id: run.tags.get("data_hash") for run in self.export.runs}
        self.scores: dict[tuple[str, str, str, str], PublishedScore] = {}
        alike = ["dataset", "test_set", *CONFIGURATION, "protocol", "metric"]
        for _, seeds in rows.groupby(alike, dropna=False, sort=False):
            spread = seed_spread(seeds.value.tolist())
            for row in seeds.to_dict("records"):
                of_model = row["kinds"] not in ("baseline", "outside")
                score = PublishedScore(
                    row["value"], row["signature"], hashes.get(row["run_id"]), spread, of_model
                )
                self.scores[row["dataset"], row["name"], row["protocol"], row["metric"]] = score

    def tagged(self, tag: str) -> list[str]:
        """The values that its trainings and decodings have for a tag."""
        values = (run.tags.get(key, "") for run in self.export.runs for key in (tag, f"decoding/{tag}"))
        return sorted({each for value in values for each in value.split("; ")} - {"", "unknown"})

    def made_by(self) -> str:
        commits, machines = self.tagged("ardiff_commit"), self.tagged("hardware")
        code = f", commit {listed(commits)}" if commits else ", whose commit was not recorded"
        edits = ", with edits that are not published" * ("true" in self.tagged("ardiff_edited"))
        where = f" They ran on {'; '.join(machines)}." * bool(machines)
        version = listed(self.tagged("ardiff_version") or ["of an unknown version"])
        return f"The published scores come from ardiff {version}{code}{edits}.{where}"


def _other_settings(run: Results, published: Published) -> Iterator[str]:
    logged = {each.name: each.parameters for each in published.export.runs}
    for name, model in run.models.items():
        keys = {"training", "seed", "anchor", "source_length", "target_length"}
        settings = model.model_dump(include=keys if model.checkpoint else {*keys, "network"})
        now: Any = pd.json_normalize(settings | {"recipe": model.options}).to_dict("records")[0]
        then = logged.get(f"train {name}", {})
        if changed := [key for key in now if key in then and str(now[key]) != then[key]]:
            changes = listed([f"{key} is {now[key]} and was {then[key]}" for key in changed])
            yield f"The settings of {name} are not the published ones: {changes}."


def _other_machines(run: Results, published: Published) -> Iterator[str]:
    works: list[TrainedModel | Result] = [*run.models.values(), *run.results]
    machines = sorted({each.hardware for work in works for each in work.provenance} - {""})
    if machines and machines != published.tagged("hardware"):
        yield (
            f"This run was on {'; '.join(machines)}. Another processor, number of threads or training "
            "precision can move a score as another seed does."
        )


def _pairs(study: Study, published: Published) -> Iterator[tuple[Result | Baseline, Score, PublishedScore]]:
    rows: list[Result | Baseline] = [*study.results, *study.outside, *study.baselines]
    for row in rows:
        for now in row.scores:
            if then := published.scores.get((row.dataset, row.name, now.protocol, now.metric)):
                yield row, now, then


def _table(study: Study, published: Published) -> Table:
    rows = []
    for row, now, then in _pairs(study, published):
        if isinstance(row, Result):
            names = [study.model_label(row), decoding_label(row)]
        else:
            names = [row.label, "no model"]
        protocol = f" ({now.protocol})" * (now.protocol in study.protocols[1:])
        rows.append(
            [
                *map(Cell, [*names, metric_label(now.metric) + protocol]),
                number(row.n),
                number(then.value, ".2f"),
                number(now.value, ".2f"),
                number(None if now.value is None else now.value - then.value, "+z.2f"),
                Cell("{:z.2f} to {:z.2f}".format(*then.spread) if then.spread else "unknown" * then.of_model),
                Cell(then.verdict(now, study.dataset.data_hash)),
            ]
        )
    return Table(
        f"{study.name}-published",
        "Each score beside the published one",
        f"{study.title}. The spread is where one more training seed would fall 95% of the time, "
        "judged by the published seeds. With two seeds it is very wide.",
        ["Model", "Decoding", "Metric", "n", "Published", "Now", "Difference", "Seeds' spread", "Verdict"],
        rows,
        folded=len(rows) > _MOST_ROWS_SHOWN,
    )


def _summary(studies: list[Study], published: Published) -> str:
    """Of the models alone, since baselines that agree say nothing about a training."""
    verdicts = Counter(
        then.verdict(now, study.dataset.data_hash)
        for study in studies
        for _, now, then in _pairs(study, published)
        if then.of_model
    )
    if not (total := verdicts.total()):
        return "No score of this run's models is in the published report."
    counts = [f"{n:,} {'are' if n > 1 else 'is'} {verdict}" for verdict, n in verdicts.most_common()]
    sentences = [f"Of the models' {total:,} scores that the published report has too, {listed(counts)}."]
    sentences += [meaning for verdict, meaning in _MEANINGS.items() if verdict in verdicts]
    if left := sum(score.of_model for score in published.scores.values()) - total:
        sentences.append(f"This run leaves out {left:,} of the published scores.")
    return " ".join(sentences)


def rerun_section(run: Results, studies: list[Study], folder: Path) -> Section:
    published = Published(folder)
    paragraphs = [_summary(studies, published), *_other_settings(run, published), published.made_by()]
    paragraphs += _other_machines(run, published)
    tables: list[Table | Figure] = [table for study in studies if (table := _table(study, published)).rows]
    return Section("Beside the published report", paragraphs, tables)
