"""The report's opening: what was found, in a few sentences and one table."""

from collections.abc import Callable

from ardiff.reporting.analysis.cautions import cautions
from ardiff.reporting.analysis.contrasts import Contrast, judge
from ardiff.reporting.analysis.names import amount, decoding_label, listed, percent
from ardiff.reporting.analysis.outputs import output_paths
from ardiff.reporting.analysis.paper import PAPER_K, RUNS, Quote, leading_quotes
from ardiff.reporting.analysis.study import (
    LEARNED,
    Study,
    cheapest,
    costliest,
    examples_seen,
    grouped,
    is_pro_rata,
    is_trial,
    milliseconds,
    shared_sources,
)
from ardiff.reporting.findings.comparisons import paragraph
from ardiff.reporting.findings.paper_claims import MAIN_CLAIM, Tested, claims_paragraph, likeness, papers_rows
from ardiff.reporting.findings.rivals import outside_sentences
from ardiff.reporting.layout.document import Cell, Table, amount_cell, number
from ardiff.reporting.tables.columns import (
    PRO_RATA,
    estimate_cell,
    head_start_notes,
    mark_ranks,
    nfe_cell,
    quality_cell,
    time_cell,
)
from ardiff.results.scores import Result

MOST_ROWS = 10
_SHORTENED = (
    "This table keeps the cheapest, the costliest and the best row of each model and sampler. "
    "The section “All scores” has the rest."
)
_FIRST_SEED = "Each row shows a model's first training seed. The table “Training seeds” has all of them."


def leading_results(study: Study) -> list[Result]:
    return study.scored("main") or [r for r in study.scored() if not is_trial(r)] or study.scored()


def _ranked(study: Study, results: list[Result]) -> list[Result]:
    """Those with the most sources, the best first."""
    n = max(result.n for result in results)
    return sorted((r for r in results if r.n == n), key=lambda result: -study.quality(result).value)


def best_result(study: Study) -> Result:
    return _ranked(study, leading_results(study))[0]


def _has_seeds(study: Study, results: list[Result]) -> bool:
    return any(study.seeds(result)[1:] for result in results)


def _ranking(study: Study) -> str:
    ranked = _ranked(study, leading_results(study))
    n = ranked[0].n

    def scores(result: Result, unit: str = "") -> str:
        return f"{study.quality(result).value:.1f}{unit} ({decoding_label(result)})"

    best, metric = ranked[0], f" {study.quality_label}"
    scope = f"On {n:,} sources" + " and with the first training seed" * _has_seeds(study, ranked)
    rival = next((result for result in ranked if result.model != best.model), None)
    if not rival:
        sentence = f"{scope}, {study.model_label(best)} scores {scores(best, metric)}."
        cheap = cheapest(ranked)
        cheaper = f" With {decoding_label(cheap)}, it scores {study.quality(cheap).value:.1f}."
        return sentence + cheaper * (cheap is not best)
    (gap,) = judge(study, [Contrast([best], [rival])])
    return (
        f"{scope}, {study.model_label(best)} scores highest, with {scores(best, metric)}. "
        f"{study.model_label(rival)} is next, with {scores(rival)}"
        f"{'' if gap.side > 0 else ', and the gap between them may be chance'}."
    )


def _against_genie(study: Study, tested: Tested) -> str:
    """The paper's main claim gets its figures, unless the user has asked for comparisons of their own."""
    judged = [verdict for verdict in tested.get(MAIN_CLAIM, []) if not verdict.void]
    return paragraph(study, judged) if judged and not study.scored("compare") else ""


def not_learned(labels: list[str], floor: str) -> str:
    return f"{listed(labels)} {'have' if labels[1:] else 'has'} not learned the task (below {floor})"


def _unlearned(study: Study) -> str:
    results = leading_results(study)
    if not (labels := study.unlearned(results)):
        return ""
    floor = f"{LEARNED:g} {study.learning_label}"
    if len(labels) == len({result.model for result in results}) > 1:
        return f"No model has learned the task: all stay below {floor}, so no comparison means much."
    whom = "them" if labels[1:] else "it"
    return f"{not_learned(labels, floor)}, so the paper's claims about {whom} stay open."


def _against_the_paper(study: Study) -> str:
    if not (paper := RUNS.get(study.dataset.corpus)):
        return "The paper does not use this data set, so no score here compares with its tables."
    quotes = [quote for quote in leading_quotes(study) if quote.system == "AR-Diffusion"]
    results = papers_rows(study, "main", "ardiff")
    if not (quotes and results):
        seen = max(examples_seen(study.model(result)) or 0 for result in leading_results(study))
        ours = (
            f" Ours saw at most {amount(seen)}, or {percent(seen / paper.examples)} as many." if seen else ""
        )
        if ours and any(study.model(result).checkpoint for result in leading_results(study)):
            ours += " That leaves out the pretraining of a checkpoint."
        return f"On {paper.title}, the paper's diffusion models saw {amount(paper.examples)} examples.{ours}"

    def nearest(result: Result) -> Quote:
        return max(quotes, key=lambda quote: (quote.k == result.k, quote.k == PAPER_K))

    result = max(results, key=lambda r: (study.model(r).teacher is None, likeness(study, r)))
    quote, model = nearest(result), study.model(result)
    how = "the same decoding" if decoding_label(result) == quote.decoding_label else decoding_label(result)
    text = (
        f"The paper reports {quote.quality:.1f} for AR-Diffusion ({quote.decoding_label}), after "
        f"{amount(paper.examples)} training examples. Our {study.model_label(result)} scores "
        f"{study.quality(result).value:.1f} with {how}"
    )
    if result.n < study.dataset.sizes[study.split]:
        text += f", on a sample of {result.n:,} sources"
    if not (seen := examples_seen(model) or 0):
        return f"{text}. Its training is unknown."
    text += f", after {amount(seen)} examples ({percent(seen / paper.examples)} as many)."
    return text + " This is a smaller run, not a reproduction." * (seen < paper.examples)


def finding_sentences(study: Study, tested: Tested) -> list[str]:
    outside = " ".join(outside_sentences(study, best_result(study)))
    found = [_ranking(study), outside, _against_genie(study, tested), _unlearned(study)]
    found += [_against_the_paper(study), claims_paragraph(tested)]
    return [*cautions(study, leading_results(study)), *filter(None, found)]


def headline_table(study: Study) -> Table:
    results = everything = leading_results(study)
    if len(results) > MOST_ROWS:
        # Two samplers can cost the same, and then only the one with the better test score would stay.
        systems = grouped(results, lambda result: (result.model, result.sampler)).values()
        kept = {r.name for own in systems for r in (cheapest(own), costliest(own), _ranked(study, own)[0])}
        results = [result for result in results if result.name in kept]
    paths, n = output_paths(study.run), max(result.n for result in results)

    def outputs(result: Result) -> Cell:
        return Cell("download", link=paths[result.name]) if result.name in paths else Cell()

    columns: dict[str, tuple[Callable[[Result], Cell], Callable[[Quote], Cell]]] = {
        "Model": (lambda r: Cell(study.model_label(r)), lambda q: Cell(q.system)),
        "Decoding": (lambda r: Cell(decoding_label(r)), lambda q: Cell(q.decoding_label)),
        study.quality_label: (lambda r: quality_cell(study, r), lambda q: number(q.quality, ".2f")),
        "NFE": (nfe_cell, lambda q: number(q.nfe)),
        "ms per source": (lambda r: time_cell(r, milliseconds(r), ",.1f"), lambda _: Cell()),
        "Examples seen": (
            lambda r: amount_cell(examples_seen(study.model(r))),
            lambda q: amount_cell(q.examples),
        ),
        "Outputs": (outputs, lambda _: Cell()),
    }
    rivals = [*study.outside, *study.baselines]
    if shared_sources(results) < n or any(rival.n != n for rival in rivals):
        columns["n"] = (lambda r: number(r.n), lambda _: Cell())
    rows = [[ours(result) for ours, _ in columns.values()] for result in results]
    mark_ranks([row for row, result in zip(rows, results, strict=True) if result.n == n], 2, 1)
    for baseline in rivals:
        how = Cell("outside system" if baseline.outside else "no model")
        cells = {"Model": Cell(baseline.label), "Decoding": how, "n": number(baseline.n)}
        cells[study.quality_label] = estimate_cell(study.quality(baseline))
        rows.append([cells.get(title, Cell()) for title in columns])
    notes = [PRO_RATA] * any(map(is_pro_rata, results)) + [_FIRST_SEED] * _has_seeds(study, results)
    notes += [_SHORTENED] * (len(results) < len(everything))
    return Table(
        f"{study.name}-headline",
        "Scores and cost",
        f"{study.title}; {study.protocol} protocol, with 95% intervals. {study.timed_on(results)}",
        list(columns),
        rows,
        [*notes, *head_start_notes(study, results)],
        [[theirs(quote) for _, theirs in columns.values()] for quote in leading_quotes(study)],
    )
