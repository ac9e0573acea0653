"""How much training our models had, beside the paper's."""

from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ardiff.metrics.results import TrainedModel
from ardiff.reporting.canvas import annotate, drawing, finish, height_with_legend, model_look
from ardiff.reporting.document import Cell, Figure, Table, amount_cell, number
from ardiff.reporting.findings import leading_results
from ardiff.reporting.names import amount, dataset_label, model_label, percent
from ardiff.reporting.paper import HARDWARE, LAYERS, RUNS, nearest_corpus, papers_point
from ardiff.reporting.settings_tables import layers
from ardiff.reporting.study import Study, budget, examples_seen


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
    curves = {}
    for name, model in _models(study).items():
        _, batch = budget(model)
        points = [point for point in model.curve if point["step"] and "valid_bleu" in point]
        if batch and points:
            curves[name] = [batch * p["step"] for p in points], [p["valid_bleu"] for p in points]
    if not curves:
        return
    data, paper = dataset_label(study.dataset), RUNS.get(study.dataset.corpus)
    labels = [model_label(study.run, name) for name in curves]
    caption = f"{data}. BLEU on validation sources during training, with one candidate per source."
    point = papers_point(study)
    if point:
        labels.append(f"The paper (test set, k = {point.k})")
        caption += (
            f" The star is the paper's {point.quality:g} (Table {point.table}). It is a test score, with MBR "
            f"over {point.k} candidates and under the paper's protocol, so it is only a guide to where our "
            "curves might end."
        )
    elif paper:
        labels.append("The end of the paper's training")
        caption += (
            " The paper reports no BLEU for this data set; the dotted line marks the end of its training."
        )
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
        axes.set(xscale="log", xlabel="Training examples seen (log scale)", ylabel="Validation BLEU, k = 1")
        axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 1))
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, high / 12), high * 1.2)  # so that there are ticks to label
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        annotate(canvas, data, handles, labels)
        run_ids = [study.run.models[name].run_id for name in curves]
        yield finish(canvas, f"{study.name}-scale-curve", "BLEU against training examples", caption, run_ids)
