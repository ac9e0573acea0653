"""What a reader must know before trusting a model: it loses to no model at all, or its text has collapsed."""

from collections.abc import Callable

from ardiff.metrics.results import Result
from ardiff.reporting.names import listed
from ardiff.reporting.study import Study, grouped

_REPEATED, _LOOPING, _CUT = 5, 10, 10  # per cent
_SOURCE_GAIN, _ENOUGH_SOURCES = 1.15, 20


def cautions(study: Study, results: list[Result]) -> list[str]:
    """Each model is judged by the best of its rows that have the most sources."""
    best = [
        max(rows, key=lambda row: (row.n, study.quality(row).value))
        for rows in grouped(results, lambda row: row.model).values()
    ]
    sentences = []

    def name(fails: Callable[[Result], bool], one: str, several: str) -> None:
        if labels := list(dict.fromkeys(study.model_label(row) for row in best if fails(row))):
            sentences.append(f"Warning: {listed(labels)} {several if labels[1:] else one}.")

    if study.baselines:
        rival = max(study.baselines, key=lambda baseline: study.quality(baseline).value)

        def loses(row: Result) -> bool:
            n = min(row.n, rival.n)
            return study.quality(row, n).value <= study.quality(rival, n).value

        score = f"{study.quality(rival).value:.1f} {study.quality_label}"
        what = f"not beat a baseline that needs no model ({rival.label.lower()}, {score})"
        name(loses, f"does {what}", f"do {what}")
    name(
        lambda row: row.repeat_rate > _REPEATED or (row.loop_rate or 0) > _LOOPING,
        "often repeats its words or phrases",
        "often repeat their words or phrases",
    )
    why = "the source: the outputs match other sources' references about as well as their own"
    name(
        lambda row: row.n >= _ENOUGH_SOURCES and (row.source_gain or _SOURCE_GAIN) < _SOURCE_GAIN,
        f"seems to ignore {why}",
        f"seem to ignore {why}",
    )
    usual = study.dataset.cut_rates.get(study.split, 0)
    for own, rows in grouped(best, lambda row: study.model(row).cut_rate).items():
        if (cut := usual if own is None else own) > _CUT:
            who = (
                "the models"
                if len(rows) == len(best) > 1
                else listed([study.model_label(row) for row in rows])
            )
            sentences.append(
                f"Warning: {cut:.0f}% of the sources were too long, so {who} saw only their start. "
                "Raise tokenizer.source_length to keep more."
            )
    return sentences
