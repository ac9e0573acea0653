"""A table of scores from its columns: our rows, ranked, above the paper's own where those compare."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from ardiff.metrics.measure import OF_REFERENCES
from ardiff.reporting.analysis.names import listed, method, metric_label, passes
from ardiff.reporting.analysis.paper import Quote, quote_notes, quotes_for, sampler_label
from ardiff.reporting.analysis.pretraining import pretraining_notes
from ardiff.reporting.analysis.study import (
    DIVERSITY,
    Estimate,
    Study,
    find_score,
    grouped,
    is_pro_rata,
    metrics_of,
)
from ardiff.reporting.layout.document import Cell, Table, number, runs
from ardiff.results.scores import Kind, Result, Score

NOT_MEASURED = Cell("not measured")
PRO_RATA = "† marks a share of the time of a larger pool of candidates: that time × k / the pool's size."
# For the metrics that are no plain score from 0 to 100.
_MEANINGS = {
    "fluency": "Fluency is a language model's log-likelihood per token, in nats, so nearer to 0 is better. "
    "That model also likes repetition, so a score above the references' need not mean better text.",
    "repeated_words": "A word is used again if it came anywhere earlier in its text, as some words of any "
    "text do. Read that share beside the references'.",
}
_UNRANKED = ("repeated_words",)


@dataclass(frozen=True)
class Column:
    title: str
    ours: Callable[[Result], Cell]
    theirs: Callable[[Quote], Cell] = lambda _: Cell()
    better: int = 0  # 1 where higher is better, -1 where lower is; 0 is not ranked
    of_references: Callable[[Result], Cell] = lambda _: Cell()  # on the sources of that result


def estimate_cell(estimate: Estimate) -> Cell:
    return Cell(f"{estimate.value:z.2f}", estimate.value, estimate.interval)


def quality_cell(study: Study, result: Result) -> Cell:
    return estimate_cell(study.quality(result)) if study.has_quality(result) else NOT_MEASURED


def score_cell(score: Score | None) -> Cell:
    if score is None or score.value is None:
        return NOT_MEASURED
    interval = None if score.ci_low is None or score.ci_high is None else (score.ci_low, score.ci_high)
    return Cell(f"{score.value:.2f}", score.value, interval)


def printed_cell(text: str) -> Cell:
    return Cell(text, float(text)) if text else Cell()


def nfe_cell(result: Result) -> Cell:
    return Cell() if result.nfe is None else Cell(passes(result.nfe), result.nfe)


def time_cell(result: Result, time: float, form: str) -> Cell:
    return Cell(f"{'†' * is_pro_rata(result)}{time:{form}}", time)


DECODING = Column("Decoding", lambda r: Cell(method(r)), lambda q: Cell(sampler_label(q.sampler)))
STEPS = Column("Steps", lambda r: number(r.steps), lambda q: number(q.steps))
K = Column("k", lambda r: number(r.k), lambda q: number(q.k))
NFE = Column("NFE", nfe_cell, lambda q: number(q.nfe))
SECONDS = Column("Seconds", lambda result: time_cell(result, result.seconds, ",.2f"))


def score_columns(results: list[Result], protocol: str) -> list[Column]:
    """What the references themselves score gets no column, but a row of `ranked_table`."""

    def column(metric: str) -> Column:
        lower = protocol == DIVERSITY

        def of_references(result: Result) -> Cell:
            score = find_score(result, protocol, OF_REFERENCES + metric)
            return score_cell(score) if score else Cell()

        return Column(
            metric_label(metric) + " ↓" * lower,
            lambda result: score_cell(find_score(result, protocol, metric)),
            lambda quote: printed_cell(quote.scores.get(metric, "")),
            -1 if lower else 0 if metric in _UNRANKED else 1,
            of_references,
        )

    metrics = metrics_of(results, protocol)
    in_a_row = {OF_REFERENCES + metric for metric in metrics}
    return [column(metric) for metric in metrics if metric not in in_a_row]


def mark_ranks(rows: list[list[Cell]], column: int, better: int) -> None:
    """Ties in the printed digits share a mark; where all tie, nothing is best."""
    printed = {
        i: better * float(row[column].text) for i, row in enumerate(rows) if row[column].value is not None
    }
    ranking = sorted(set(printed.values()), reverse=True)
    for i, value in printed.items():
        if len(ranking) > 1 and value in ranking[:2]:
            rows[i][column] = replace(rows[i][column], style="best" if value == ranking[0] else "second")


def _score_notes(results: list[Result], protocol: str) -> list[str]:
    scores = [score for result in results for score in result.scores if score.protocol == protocol]
    notes = [_MEANINGS[score.metric] for score in scores if score.metric in _MEANINGS]
    notes += [
        f"{metric_label(s.metric)} was not measured: {s.not_measured}" for s in scores if s.not_measured
    ]
    notes += [
        f"{metric_label(score.metric)} has no interval, as it comes without statistics for each source."
        for score in scores
        if score.value is not None and score.ci_low is None
    ]
    return list(dict.fromkeys(notes))


def head_start_notes(study: Study, results: list[Result]) -> list[str]:
    """What the models had that is not in their training time: teachers, checkpoints and earlier models."""
    lessons = {result.model: lesson for result in results if (lesson := study.model(result).teacher)}
    notes = []
    for name, students in grouped(lessons, lambda student: lessons[student].model).items():
        seconds = study.run.models[name].training_seconds
        costs = ["an unknown time to train" if seconds is None else f"{seconds / 60:,.1f} minutes to train"]
        costs = ["no time to train"] if seconds == 0 else costs
        writing = {lessons[student].decoding_seconds for student in students}
        if longest := max(writing):
            bound = "up to " * (len(writing) > 1)
            costs.append(f"{bound}{longest / 60:,.1f} minutes to write the training targets")
        notes.append(
            f"+ teacher: {listed(students)} learned from {name}, which took {listed(costs)}. "
            "That time is extra."
        )
    return notes + pretraining_notes(study.run, [result.model for result in results])


def ranked_table(
    study: Study,
    kind: Kind,
    protocol: str,
    results: list[Result],
    title: str,
    columns: list[Column],
    notes: list[str],
    alike: Callable[[Result], Hashable] = lambda result: result.n,
) -> Table:
    """Only the largest group of `alike` results is ranked."""
    quotes = [quote for quote in quotes_for(study) if (quote.kind, quote.protocol) == (kind, protocol)]
    columns = [
        Column("Model", lambda result: Cell(study.model_label(result)), lambda quote: Cell(quote.system)),
        *columns,
        Column("n", lambda result: number(result.n)),
        Column("Run", lambda result: runs(result.run_id), lambda _: Cell("quoted")),
    ]
    rows = {result.name: [column.ours(result) for column in columns] for result in results}
    ranked = max(grouped(results, alike).values(), key=lambda group: (len(group), group[0].n))
    for i, column in enumerate(columns):
        if column.better:
            mark_ranks([rows[result.name] for result in ranked], i, column.better)
    references = [column.of_references(ranked[0]) for column in columns[1:-2]]
    own_row = [Cell("References"), *references, number(ranked[0].n), runs(ranked[0].run_id)]
    if len(ranked) < len(results):
        unranked = "; ".join(f"{study.label(r)} (n = {r.n:,})" for r in results if r not in ranked)
        notes = [*notes, f"Not ranked, as their sources or settings differ from the rest: {unranked}."]
    if SECONDS in columns:
        notes = [*notes, "Seconds cover decoding and selection of all n sources."]
        if any(map(is_pro_rata, results)):
            notes[-1] += f" {PRO_RATA}"
    marks = " Best is bold, second underlined." * any(c.style == "best" for r in rows.values() for c in r)
    several = protocol != DIVERSITY and len(study.protocols) > 1
    return Table(
        f"{study.name}-{kind}" + f"-{protocol}" * several,
        title + f": {protocol}" * several,
        f"{study.title}; {protocol} protocol, with 95% intervals.{marks}",
        [column.title for column in columns],
        [*rows.values(), *[own_row] * any(cell.text for cell in references)],
        [
            *notes,
            *head_start_notes(study, results),
            *_score_notes(results, protocol),
            *quote_notes(study, results, quotes),
        ],
        [[column.theirs(quote) for column in columns] for quote in quotes],
    )
