"""Experiments of the kind compare: their verdicts, in sentences and in a table."""

from collections import Counter
from collections.abc import Iterator

from ardiff.reporting.analysis.contrasts import Contrast, Verdict, judge, mean_quality
from ardiff.reporting.analysis.names import decoding_label, file_names, listed
from ardiff.reporting.analysis.study import Study, decoding, differences, grouped
from ardiff.reporting.layout.document import Cell, Style, Table, number, runs
from ardiff.reporting.tables.columns import head_start_notes
from ardiff.results.scores import Result

MOST_SENTENCES = 6  # with more comparisons, the paragraph only counts their verdicts
STYLES: dict[int, Style] = {1: "gain", 0: "", -1: "loss"}
EVIDENCE = ["Difference", "p", "Seeds", "n", "Runs"]
INTERVALS = (
    "Each 95% interval covers the choice of sources and the luck of training. Where a model has one seed, "
    "that luck is unknown and left out, so the difference proves nothing. Use three seeds or more."
)


def _counterparts(row: Result, firsts: list[Result]) -> list[Result]:
    """The first model's rows that are decoded most like `row`."""

    def agreement(first: Result) -> tuple[bool, ...]:
        steps = first.steps == row.steps or (first.all_steps and row.all_steps)
        return first.k == row.k, steps, first.sampler == row.sampler, first.variant == row.variant

    best = max(map(agreement, firsts))
    return [first for first in firsts if agreement(first) == best]


def _pairs(study: Study) -> Iterator[tuple[str, Result, Result]]:
    """Each with the name of its experiment, and the first model's row last."""
    rows = {row.name: row for row in study.scored("compare")}
    for experiment, names in study.run.comparisons.items():
        present = [rows[name] for name in dict.fromkeys(names) if name in rows]
        firsts = [row for row in present if row.model == present[0].model]
        for row in present:
            if row.model != present[0].model:
                yield from ((experiment, row, first) for first in _counterparts(row, firsts))
    # The kind timesteps sets each model against its twin with uniform timesteps.
    for uniform in (rows_of_kind := study.scored("timesteps")):
        for row in rows_of_kind:
            first, second = study.model(uniform), study.model(row)
            twins = differences(first, second).keys() <= {"family", "anchor", "timestep_function"}
            if twins and second.anchor and not first.anchor and decoding(row) == decoding(uniform):
                yield f"timesteps of {uniform.model}", row, uniform


def comparisons(study: Study) -> dict[str, list[Verdict]]:
    """By experiment."""

    def contrast(row: Result, first: Result) -> Contrast:
        failed = all(study.unlearned([each]) for each in (row, first))
        return Contrast([row], [first], void="neither has learned the task" * failed)

    return {
        experiment: judge(study, [contrast(row, first) for _, row, first in pairs])
        for experiment, pairs in grouped(_pairs(study), lambda pair: pair[0]).items()
    }


def _pair(verdict: Verdict) -> tuple[Result, Result]:
    return verdict.contrast.ours[0], verdict.contrast.theirs[0]


def _decodings(verdict: Verdict) -> str:
    return " against ".join(dict.fromkeys(map(decoding_label, _pair(verdict))))


def _word(verdict: Verdict) -> str:
    if verdict.void or verdict.one_seed:
        return "not judged"
    return {1: "higher", 0: "no clear difference", -1: "lower"}[verdict.side]


def _sentence(study: Study, verdict: Verdict, with_decoding: bool) -> str:
    ours, theirs = map(study.model_label, _pair(verdict))
    low, high = verdict.difference.interval
    interval, doubt = f"95% interval {low:+z.2f} to {high:+z.2f}", ""
    if verdict.void:
        finding = f"{ours} cannot be judged against {theirs}, as {verdict.void}"
    elif verdict.one_seed:
        finding = f"One seed cannot show whether {ours} differs from {theirs}"
    elif verdict.side:
        finding = f"{ours} scores {_word(verdict)} than {theirs}"
    else:
        finding = f"{ours} shows no clear difference from {theirs}"
        doubt = ", which may be chance among so many comparisons" * (not low <= 0 <= high)
    first, second = (
        f"{mean_quality(study, row, verdict.n):z.2f}{unit}" + f" ({decoding_label(row)})" * with_decoding
        for row, unit in zip(_pair(verdict), (f" {study.quality_label}", ""), strict=True)
    )
    interval += ", leaving out one seed's luck" * verdict.one_seed
    difference = f"{verdict.difference.value:+z.2f} ({interval})"
    return f"{finding}: {first} against {second}, a difference of {difference}{doubt}."


def paragraph(study: Study, verdicts: list[Verdict]) -> str:
    """For contrasts of one row each, against one model."""
    decodings, first = set(map(_decodings, verdicts)), verdicts[0]
    if len(verdicts) <= MOST_SENTENCES:
        sentences = [_sentence(study, verdict, len(decodings) > 1) for verdict in verdicts]
    else:
        counts = listed([f"“{word}” in {count}" for word, count in Counter(map(_word, verdicts)).items()])
        sentences = [f"Against {study.model_label(_pair(first)[1])}, the verdict is {counts} of the cases."]
    counts_of_seeds = [count for verdict in verdicts for count in verdict.seeds]
    fewest, most = min(counts_of_seeds), max(counts_of_seeds)
    seeds = f"{fewest} to {most} seeds" if fewest < most else f"{most} seed{'s' * (most > 1)}"
    scope = f"This rests on {first.n:,} sources of the {study.set_label} and {seeds} of each model"
    sentences.append(scope + f" ({_decodings(first)})" * (len(decodings) == 1) + ".")
    sentences += [f"The verdicts are corrected for {len(verdicts)} comparisons."] * (len(verdicts) > 1)
    sentences += ["The training budgets differ."] * (not all(each.equal_budgets for each in verdicts))
    return " ".join(sentences)


def evidence(verdict: Verdict) -> list[Cell]:
    """The cells under `EVIDENCE`."""
    difference, p = verdict.difference, verdict.p
    return [
        Cell(f"{difference.value:+z.2f}", difference.value, difference.interval),
        Cell() if verdict.void or verdict.one_seed else Cell(f"{p:.3f}" if p >= 0.001 else "< 0.001", p),
        Cell(" and ".join(map(str, verdict.seeds))),
        number(verdict.n),
        runs(*(result.run_id for result in verdict.results)),
    ]


def comparison_tables(study: Study, found: dict[str, list[Verdict]]) -> Iterator[Table]:
    for experiment, name in file_names(found).items():
        verdicts = found[experiment]
        rows = [
            [
                Cell(study.model_label(_pair(verdict)[0])),
                Cell(_decodings(verdict)),
                Cell(_word(verdict), style="" if verdict.one_seed else STYLES[verdict.side]),
                *(number(mean_quality(study, row, verdict.n), "z.2f") for row in _pair(verdict)),
                *evidence(verdict),
            ]
            for verdict in verdicts
        ]
        voids = dict.fromkeys(verdict.void for verdict in verdicts if verdict.void)
        header = ["Model", "Decoding", "Verdict", study.quality_label, "First model's", *EVIDENCE]
        yield Table(
            f"{study.name}-compare-{name}",
            f"Comparison: {experiment}",
            f"{study.title}. Each model is set against {study.model_label(_pair(verdicts[0])[1])}, in "
            f"{study.quality_label} ({study.protocol} protocol). Scores are means over seeds.",
            header,
            rows,
            [
                INTERVALS,
                "A verdict needs p below 0.05, and p is corrected for the number of rows. No clear "
                "difference does not mean equal: the interval shows how large one could still be.",
                *(f"A row is not judged where {void}." for void in voids),
                *head_start_notes(study, [row for verdict in verdicts for row in _pair(verdict)]),
            ],
            prose={0: 0.2, 1: 0.15, len(header) - 1: 0.2},
        )
