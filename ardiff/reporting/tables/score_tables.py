"""The paper's Tables 2-9, and the scores of tuning."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from ardiff.reporting.analysis.names import listed, method, unusual_method
from ardiff.reporting.analysis.paper import training_scale
from ardiff.reporting.analysis.study import (
    DIVERSITY,
    PAPER_STEPS,
    Study,
    budget,
    decoding,
    examples_seen,
    grouped,
    shared_sources,
)
from ardiff.reporting.layout.document import Cell, Table, number
from ardiff.reporting.tables.columns import (
    DECODING,
    NFE,
    SECONDS,
    STEPS,
    Column,
    K,
    estimate_cell,
    printed_cell,
    quality_cell,
    ranked_table,
    score_columns,
)
from ardiff.results.scores import Result

PLAIN_SAMPLING = (
    "Our sampled rows draw by their own rule alone, so they do not compare with those of BART in Table 8. "
    "The paper quotes those from GENIE's paper. They may come from the transformers library, which by "
    "default adds a top-k of 50 and the beams of the checkpoint. Both make samples more alike."
)


def _budgets(study: Study, results: list[Result]) -> list[str]:
    """Each distinct training budget, with the models that had it."""
    models = {result.model: study.model(result) for result in results}
    groups = grouped(models, lambda name: training_scale(models[name]))
    return [f"{scale} ({', '.join(names)})" for scale, names in groups.items()]


def main_tables(study: Study) -> Iterator[Table]:
    results = study.of("main")
    budgets = _budgets(study, results)
    notes = [f"Training budgets differ: {'; '.join(budgets)}."] if len(budgets) > 1 else []
    for protocol in study.protocols if results else []:
        columns = [DECODING, STEPS, K, *score_columns(results, protocol), NFE, SECONDS]
        yield ranked_table(
            study, "main", protocol, results, "Main results (paper: Tables 2-6)", columns, notes
        )


def steps_tables(study: Study) -> Iterator[Table]:
    sweeps = grouped(study.of("steps"), lambda result: (result.model, method(result), result.k))
    results = [result for sweep in sweeps.values() for result in reversed(sweep)]
    if not results:
        return
    skipped = [result.steps for result in results if result.steps and not result.all_steps]
    base = PAPER_STEPS if PAPER_STEPS in skipped or not skipped else max(skipped)

    def drop(result: Result) -> Cell:
        start = next((r for r in sweeps[result.model, method(result), result.k] if r.steps == base), result)
        if start is result or not (study.has_quality(start) and study.has_quality(result)):
            return Cell()
        n = shared_sources([start, result])
        return estimate_cell(study.quality(start, n) - study.quality(result, n))

    def steps(result: Result) -> Cell:
        return Cell(f"all {result.steps:,}", result.steps) if result.all_steps else number(result.steps)

    columns = [
        *([DECODING] if any(map(unusual_method, results)) else []),
        replace(STEPS, ours=steps),
        K,
        *score_columns(results, study.protocol),
        Column("Average drop", drop, lambda quote: printed_cell(quote.drop if base == PAPER_STEPS else "")),
        NFE,
        SECONDS,
    ]
    notes = [
        f"Average drop is the {study.quality_label} lost against the same model at {base:,} steps, on the "
        "sources that both rows share. A negative drop is a gain."
    ]
    title = "Few steps (paper: Table 7)"
    yield ranked_table(study, "steps", study.protocol, results, title, columns, notes)


def tuning_tables(study: Study) -> Iterator[Table]:
    if results := study.of("tuning"):
        columns = [DECODING, STEPS, K, *score_columns(results, study.protocol), NFE]
        notes = ["Settings in brackets differ from the model's own."] * any(r.variant for r in results)
        yield ranked_table(study, "tuning", study.protocol, results, "Decoding settings", columns, notes)


def diversity_tables(study: Study) -> Iterator[Table]:
    results = study.of("diversity")
    if not results:
        return
    quality = Column(f"MBR {study.quality_label}", lambda result: quality_cell(study, result))
    columns = [DECODING, STEPS, K, *score_columns(results, DIVERSITY), quality]
    notes = ["Lower Self-BLEU is more diverse. So is noise: read it with the quality of the selected sample."]
    if any(result.sampler in ("top-k", "nucleus", "typical") for result in results):
        notes.append(PLAIN_SAMPLING)
    if any(result.sampler == "typical" for result in results):
        notes.append(
            "Typical sampling keeps a mass of 0.95 by default; the paper's 1.2 is no probability mass."
        )
    if checkpoints := sorted({name for result in results if (name := study.model(result).checkpoint)}):
        notes.append(
            f"The paper decodes a BART that was tuned on XSum. Here {listed(checkpoints)} is a substitute."
        )
    title = "Diversity (paper: Table 8)"
    yield ranked_table(study, "diversity", DIVERSITY, results, title, columns, notes, lambda r: (r.n, r.k))


def anchor_tables(study: Study) -> Iterator[Table]:
    def anchor(value: float | None) -> Cell:
        return Cell() if value is None else Cell(f"{value:g}N", value)

    def alike(result: Result) -> Hashable:
        return result.n, decoding(result), budget(study.model(result))

    results = sorted(study.of("anchors"), key=lambda result: study.model(result).anchor or 0)
    budgets = _budgets(study, results)
    notes = ["Each anchor is a model trained for it. N is the target length."]
    trained = [model for model in study.run.models.values() if model.dataset == study.results[0].dataset]
    if len({budget(model) for model in trained}) > 1:
        own = {budget(study.model(result)) for result in results}
        longest = max(trained, key=lambda model: examples_seen(model) or 0)
        against = f", against {training_scale(longest)} for the longest training on this data"
        against *= budget(longest) not in own
        notes.append(f"Trained for {'; '.join(budgets)}{against}: compare only rows of one budget.")
    for protocol in study.protocols if results else []:
        place = Column("Anchor", lambda r: anchor(study.model(r).anchor), lambda q: anchor(q.anchor))
        columns = [place, STEPS, K, *score_columns(results, protocol)]
        yield ranked_table(
            study, "anchors", protocol, results, "Anchor point (paper: Table 9)", columns, notes, alike
        )
