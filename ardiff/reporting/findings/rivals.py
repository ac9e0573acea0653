"""Outputs that no model of this run wrote, each held against the best model's."""

from collections.abc import Iterator

import numpy as np

from ardiff.reporting.analysis.names import metric_label
from ardiff.reporting.analysis.study import Estimate, Study, find_score, metrics_of
from ardiff.reporting.layout.document import Cell, Table, number, runs
from ardiff.reporting.tables.columns import estimate_cell, score_cell
from ardiff.results.scores import Baseline, Result


def lead_over(study: Study, best: Result, rival: Baseline) -> Estimate:
    n = min(best.n, rival.n)
    return study.quality(best, n) - study.quality(rival, n)


def p_value(difference: Estimate) -> float:
    """Two-sided: twice the share of resamples on the rarer side of zero."""
    rarer = min(np.count_nonzero(difference.draws <= 0), np.count_nonzero(difference.draws >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(difference.draws) + 1))


def outside_sentences(study: Study, best: Result) -> Iterator[str]:
    for rival in study.outside:
        low, high = (lead := lead_over(study, best, rival)).interval
        yield (
            f"The outside system {rival.label} scores {study.quality(rival).value:.1f}. On the same sources "
            f"that is {abs(lead.value):.1f} {'below' if lead.value > 0 else 'above'} "
            f"{study.model_label(best)}{', which may be chance' * (low <= 0 <= high)}."
        )


def rival_table(study: Study, best: Result) -> Table:
    metrics = metrics_of([best], study.protocol)

    def row(label: str, scored: Result | Baseline, lead: Estimate | None) -> list[Cell]:
        scores = [score_cell(find_score(scored, study.protocol, metric)) for metric in metrics]
        test = [estimate_cell(lead), number(p_value(lead), ".3f")] if lead else [Cell(), Cell()]
        return [
            Cell(label),
            *scores,
            *test,
            number(scored.n),
            runs(scored.run_id) if scored.run_id else Cell(),
        ]

    rows = [
        row(each.label, each, lead_over(study, best, each)) for each in (*study.outside, *study.baselines)
    ]
    return Table(
        f"{study.name}-rivals",
        "Against outside systems and trivial baselines" if study.outside else "Against trivial baselines",
        f"{study.title}; {study.protocol} protocol, with 95% intervals. The first row is our best.",
        ["System", *map(metric_label, metrics), "Our lead", "p", "n", "Run"],
        [row(study.label(best), best, None), *rows] if rows else [],
        [
            f"Our lead is the first row's {study.quality_label} minus this row's, on the sources that they "
            "share. p comes from a paired bootstrap test: below 0.05, the difference is hardly chance."
        ],
    )
