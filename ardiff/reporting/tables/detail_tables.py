"""Tables beyond the scores: seeds, faults in the output, samples, signatures and runs."""

from collections.abc import Iterator

import pandas as pd

from ardiff.reporting.analysis.names import clipped, dataset_label, decoding_label, metric_label
from ardiff.reporting.analysis.outputs import output_paths
from ardiff.reporting.analysis.study import Study, grouped, is_trial
from ardiff.reporting.layout.document import Cell, Table, number, runs, whole_run
from ardiff.reporting.tables.columns import quality_cell
from ardiff.results.scores import Result, Results

SAMPLES_SHOWN = 4
CHARACTERS_SHOWN = 400
_RUN_LINKS = (
    "An id opens its run in MLflow, while `mlflow ui` runs in the experiment folder. In a published report "
    "it opens runs.json, which `ardiff load-runs` adds to your own MLflow."
)


def _shown(text: str) -> str:
    return clipped(text, CHARACTERS_SHOWN)


def _headline(study: Study) -> list[Result]:
    return study.of("main") or [r for r in study.of() if not is_trial(r)]


def _names(study: Study, result: Result) -> list[Cell]:
    return [Cell(study.model_label(result)), Cell(decoding_label(result))]


def seed_tables(study: Study) -> Iterator[Table]:
    rows = []
    for result in study.scored():
        repeats = study.seeds(result)
        if len(repeats) > 1:
            values = pd.Series([study.quality(repeat).value for repeat in repeats])
            spread = values.agg(["mean", "std", "min", "max"])
            seeds = Cell(", ".join(str(study.model(repeat).seed) for repeat in repeats))
            cells = [seeds, *(number(value, ".2f") for value in spread), number(result.n)]
            rows.append([*_names(study, result), *cells, runs(*(repeat.run_id for repeat in repeats))])
    if rows:
        yield Table(
            f"{study.name}-seeds",
            "Training seeds",
            f"{study.title}; {study.quality_label} over training seeds, with its sample standard deviation. "
            "The other tables show the first seed.",
            ["Model", "Decoding", "Seeds", "Mean", "SD", "Lowest", "Highest", "n", "Runs"],
            rows,
        )


def output_table(study: Study) -> Table:
    rows = [
        [
            *_names(study, result),
            *(number(value, ".2f") for value in (result.length_ratio, result.empty_rate, result.repeat_rate)),
            number(result.n),
            runs(result.run_id),
        ]
        for result in _headline(study)
    ]
    return Table(
        f"{study.name}-outputs",
        "Length and faults",
        f"{study.title}. Length is relative to the references; a repeated word equals the word before it.",
        ["Model", "Decoding", "Length ratio", "Empty outputs, %", "Repeated words, %", "n", "Run"],
        rows,
    )


def sample_tables(study: Study) -> Iterator[Table]:
    sampled = grouped((result for result in _headline(study) if result.samples), lambda result: result.model)
    chosen = [max(group, key=lambda r: (r.k, r.sampler == "beam")) for group in sampled.values()]
    outputs = [(result, sample) for result in chosen for sample in result.samples[:SAMPLES_SHOWN]]
    examples = grouped(outputs, lambda output: (output[1].source, output[1].reference))
    rows = []
    for i, ((source, reference), group) in enumerate(examples.items(), 1):
        again = Cell(str(i), style="repeat")
        rows.append([Cell(str(i)), Cell("Source"), Cell(_shown(source)), Cell()])
        rows.append([again, Cell("Reference"), Cell(_shown(reference)), Cell()])
        rows += [
            [again, Cell(study.label(r)), Cell(_shown(s.output) or "(empty)"), runs(r.run_id)]
            for r, s in group
        ]
    if rows:
        caption = (
            f"{study.title}. A few randomly chosen sources, with the output of each model at its largest k."
        )
        yield Table(
            f"{study.name}-samples", "Samples", caption, ["", "From", "Text", "Run"], rows, prose={2: 0.6}
        )


def signature_table(study: Study) -> Table:
    scores = dict.fromkeys((s.protocol, s.metric, s.signature) for r in study.results for s in r.scores)
    return Table(
        f"{study.name}-signatures",
        "Signatures",
        f"{study.title}. Scores can be compared only where their signatures agree.",
        ["Protocol", "Metric", "Signature"],
        [
            [Cell(protocol), Cell(metric_label(metric)), Cell(signature)]
            for protocol, metric, signature in scores
        ],
        folded=True,
    )


def run_table(study: Study) -> Table:
    paths = output_paths(study.run)
    rows = [
        [
            Cell(result.name, link=paths.get(result.name, "")),
            Cell(", ".join(result.kinds)),
            quality_cell(study, result),
            number(result.n),
            whole_run(study.run.experiment_id, result.run_id),
        ]
        for result in study.results
    ]
    outputs = "The name of a main row links to its outputs."
    if any(result.withheld for result in study.results):
        outputs = "The texts are the author's own, so neither they nor the outputs are published."
    caption = f"{study.title}, with 95% intervals. {outputs} {_RUN_LINKS}"
    header = ["Name", "Feeds", study.quality_label, "n", "Run id"]
    return Table(f"{study.name}-runs", "Every scored run", caption, header, rows, folded=True)


def training_run_table(name: str, run: Results, key: str) -> Table:
    rows = [
        [Cell(model_name), whole_run(run.experiment_id, model.run_id)]
        for model_name, model in run.models.items()
        if model.dataset == key
    ]
    caption = f"{dataset_label(run.datasets[key])}. {_RUN_LINKS}"
    return Table(
        f"{name}-training-runs", "Every training run", caption, ["Model", "Run id"], rows, folded=True
    )
