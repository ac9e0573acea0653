"""How much training our models had, beside the paper's."""

from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.ticker import FuncFormatter, NullFormatter

from ardiff.reporting.analysis.names import amount, dataset_label, model_label, percent
from ardiff.reporting.analysis.paper import HARDWARE, LAYERS, RUNS, nearest_corpus, papers_point
from ardiff.reporting.analysis.study import Study, budget, examples_seen
from ardiff.reporting.findings.summary import leading_results
from ardiff.reporting.layout.canvas import (
    annotate,
    drawing,
    finish,
    height_with_legend,
    model_look,
    widen_log_axis,
)
from ardiff.reporting.layout.document import Cell, Figure, Table, amount_cell, number
from ardiff.reporting.tables.settings_tables import layers
from ardiff.results.scores import TrainedModel


def _models(study: Study) -> dict[str, TrainedModel]:
    return {result.model: study.model(result) for result in leading_results(study)}


def scale_table(study: Study) -> Table:
    corpus = nearest_corpus(study)
    paper, same = RUNS[corpus], corpus == study.dataset.corpus

    def share(examples: int | None) -> list[Cell]:
        return [Cell(percent(examples / paper.examples), examples / paper.examples) if examples else Cell()]

    rows = [
        [
            Cell(model_label(study.run, name)),
            amount_cell(examples_seen(model)),
            *share(examples_seen(model)) * same,
            Cell(layers(model)),
            number(model.parameters),
            number(model.training_seconds and model.training_seconds / 60, ",.1f"),
            Cell("" if model.imported else model.hardware),
        ]
        for name, model in _models(study).items()
    ]
    quoted = [
        Cell(f"AR-Diffusion on {paper.title}"),
        amount_cell(paper.examples),
        *share(paper.examples) * same,
        Cell(LAYERS),
        Cell(),
        Cell(f"about {60 * paper.hours:,}", 60 * paper.hours),
        Cell(HARDWARE),
    ]
    header = ["Model", "Examples seen", *["Share of the paper's"] * same, "Layers", "Parameters", "Minutes"]
    return Table(
        f"{study.name}-scale",
        "Training, beside the paper's",
        f"{dataset_label(study.dataset)}, with {study.dataset.sizes['train']:,} training examples. Examples "
        "seen is updates × batch size, so an example counts each time that it is used.",
        [*header, "Hardware"],
        rows,
        [] if same else ["The paper does not use this data set. Its run on another is shown for scale only."],
        [quoted],
    )


def scale_figures(study: Study) -> Iterator[Figure]:
    models, curves = _models(study), {}
    by_rouge = all("valid_rouge" in point for model in models.values() for point in model.curve)
    metric, unit = ("rouge", "mean ROUGE") if by_rouge else ("bleu", "BLEU")
    for name, model in models.items():
        _, batch = budget(model)
        points = [point for point in model.curve if point["step"] and f"valid_{metric}" in point]
        if batch and points:
            curves[name] = [batch * p["step"] for p in points], [p[f"valid_{metric}"] for p in points]
    if not curves:
        return
    data, paper = dataset_label(study.dataset), RUNS.get(study.dataset.corpus)
    labels = [model_label(study.run, name) for name in curves]
    caption = f"{data}; {unit} on validation sources during training, with one candidate per source."
    point = papers_point(study, metric)
    if point:
        labels.append(f"The paper (test set, k = {point.k})")
        caption += (
            f" The star is the paper's {point.quality:.4g} (Table {point.table}). It is a test score, with "
            f"MBR over {point.k} candidates and under the paper's protocol, so it is only a guide to where "
            "our curves might end."
        )
    elif paper:
        labels.append("The end of the paper's training")
        caption += f" The paper has no such {unit} here. The dotted line marks the end of its training."
    with drawing(height_with_legend(2.9, labels)) as canvas:
        axes = canvas.subplots()
        handles: list[Artist] = []
        for name, (xs, ys) in curves.items():
            colour, marker = model_look(study.run, name)
            handles += axes.plot(xs, ys, color=colour, marker=marker, markevery=max(1, len(xs) // 12))
        if paper and point:
            handles += axes.plot(paper.examples, point.quality, "*", color="#444444", mfc="#F0E442", ms=13)
        elif paper:
            handles.append(axes.axvline(paper.examples, color="#444444", linestyle=":"))
        axes.set(
            xscale="log", xlabel="Training examples seen (log scale)", ylabel=f"Validation {unit}, k = 1"
        )
        axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 1))
        widen_log_axis(axes, fine_ticks_up_to=100)  # its labels are long
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        annotate(canvas, data, handles, labels)
        run_ids = [study.run.models[name].run_id for name in curves]
        title = f"{metric.upper()} against training examples"
        yield finish(canvas, f"{study.name}-scale-curve", title, caption, run_ids)
