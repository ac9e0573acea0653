"""What a reader must know before trusting a score: leaked or cut data, and models that have failed."""

from collections.abc import Callable, Iterator

from ardiff.reporting.analysis.names import listed
from ardiff.reporting.analysis.study import Study, grouped
from ardiff.results.scores import Result

_REPEATED, _LOOPING, _CUT, _SEEN = 5, 10, 10, 1  # per cent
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
    return [*_seen_sources(study), *sentences, *_cut_texts(study, best)]


def _seen_sources(study: Study) -> Iterator[str]:
    dataset = study.dataset
    seen, size = dataset.overlap.get(study.split, 0), dataset.sizes.get(study.split, 0)
    if 100 * seen > _SEEN * size:
        yield (
            f"Warning: {seen:,} of these {size:,} sources were trained on, so the scores show memory as much "
            "as skill. Score on sources that are not in the training data."
        )
    if dataset.leaked:
        pairs = "1 pair was" if dataset.leaked == 1 else f"{dataset.leaked:,} pairs were"
        yield f"{pairs} left out of training, because a validation or test file has the same source."


def _cut_texts(study: Study, best: list[Result]) -> Iterator[str]:
    def own(row: Result) -> tuple[float | None, str]:
        return study.model(row).cut_rate, str(study.model(row).cuts)

    for rows in grouped(best, own).values():
        model = study.model(rows[0])
        who = "the models" if len(rows) == len(best) > 1 else listed([study.model_label(row) for row in rows])
        shares_tokens = model.cut_rate is None
        rate = study.dataset.cut_rates.get(study.split, 0) if model.cut_rate is None else model.cut_rate
        if rate > _CUT:
            yield (
                f"Warning: {rate:.0f}% of the sources were too long, so {who} saw only a part of them. "
                "Raise tokenizer.source_length to keep more."
            )
        cuts = study.dataset.cuts if shares_tokens else model.cuts or {}
        for side, length in {"source": model.source_length, "target": model.target_length}.items():
            if cut := cuts.get(f"{side}s_cut"):
                count = f"{side}_length {length} cut {cut:,} of the {cuts[f'{side}s']:,} training {side}s"
                if side == "target" and 100 * cut > _CUT * cuts["targets"]:
                    yield f"Warning: {count}, so {who} cannot write such texts whole. Raise it, or remove it."
                else:
                    yield f"For {who}, {count}."
