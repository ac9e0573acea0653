"""Quality against steps, candidates and time, and the training curves."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ardiff.reporting.analysis.names import dataset_label, method, model_label, passes, unusual_method
from ardiff.reporting.analysis.study import (
    Study,
    grouped,
    is_pro_rata,
    is_trial,
    milliseconds,
    shared_sources,
)
from ardiff.reporting.layout.canvas import (
    annotate,
    drawing,
    finish,
    height_with_legend,
    model_look,
    widen_log_axis,
)
from ardiff.reporting.layout.document import Figure
from ardiff.results.scores import Kind, Result, Results

_DASHES = ("-", "--", ":", "-.")
_SHAPES = "*v<>PX"
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_MOST_MARKERS = 12  # a longer training curve has one, at its end
_SHORTEST_TIME = 1e-3  # milliseconds; a log axis has no zero


def plot_series(
    axes: Axes,
    study: Study,
    series: list[list[Result]],
    x: Callable[[Result], float],
    n: int | None = None,
    hollow: Callable[[Result], bool] = lambda _: False,
    scale: str = "log",
) -> list[Artist]:
    """One line with 95% bars for each series. A model's lines differ in dashes, its lone points in shape."""
    handles: list[Artist] = []
    drawn: Counter[str] = Counter()
    for results in series:
        model = results[0].model
        colour, marker = model_look(study.run, model)
        dashes = _DASHES[drawn[model] % len(_DASHES)] if results[1:] else "none"
        if drawn[model] and not results[1:]:
            marker = _SHAPES[drawn[model] % len(_SHAPES)]
        drawn[model] += 1
        xs, estimates = [x(result) for result in results], [study.quality(result, n) for result in results]
        ys, (lows, highs) = [e.value for e in estimates], zip(*(e.interval for e in estimates), strict=True)
        axes.vlines(xs, lows, highs, colors=colour, alpha=0.35, lw=1)
        handles += axes.plot(xs, ys, color=colour, marker=marker, linestyle=dashes)
        marked = [hollow(result) for result in results]
        axes.plot(xs, ys, marker, color=colour, mfc="white", markevery=marked)
    axes.set(xscale=scale, ylabel=study.quality_label)
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    if high > 0:  # a log-likelihood lies wholly below 0
        axes.set_ylim(max(low, -0.02 * max(high, 1)), max(high, 1))
    return handles


def _sweep(
    study: Study,
    name: str,
    title: str,
    axis: str,
    series: dict[str, list[Result]],
    x: Callable[[Result], float],
) -> Figure:
    results = [result for line in series.values() for result in line]
    n = shared_sources(results)
    places = sorted({x(result) for result in results})
    ticks = places[:1]
    for place in places[1:]:
        if math.log(place / ticks[-1]) > 0.055 * math.log(places[-1] / places[0]):  # room for its label
            ticks.append(place)
    with drawing(height_with_legend(3, list(series))) as canvas:
        axes = canvas.subplots()
        handles = plot_series(axes, study, list(series.values()), x, n)
        axes.set(xlabel=axis, xticks=ticks)
        annotate(canvas, f"{study.title}, n = {n:,}", handles, list(series))
        sample = "a fixed random sample of" if n < study.dataset.sizes[study.split] else "all"
        caption = f"{study.title}; {study.quality_label} on {sample} {n:,} sources, with 95% intervals."
        return finish(canvas, f"{study.name}-{name}", title, caption, [result.run_id for result in results])


def _over_steps(study: Study, result: Result) -> str:
    return f"{study.model_label(result)}, {method(result)}, k = {result.k:,}"


def _over_k(study: Study, result: Result) -> str:
    steps = [f"{result.steps:,} step{'s' * (result.steps > 1)}"] if result.steps else []
    return ", ".join([study.model_label(result), *unusual_method(result), *steps])


def sampler_figures(study: Study) -> Iterator[Figure]:
    if series := grouped((r for r in study.scored("samplers") if r.steps), lambda r: _over_steps(study, r)):
        title = "Skipping against DDIM (paper: Figure 2)"
        yield _sweep(study, "samplers", title, "Denoising steps", series, lambda result: result.steps or 1)


def candidate_figures(study: Study) -> Iterator[Figure]:
    if series := grouped(study.scored("candidates"), lambda result: _over_k(study, result)):
        title = "Number of candidates (paper: Figure 4)"
        yield _sweep(study, "candidates", title, "Candidates k", series, lambda result: result.k)


def _milliseconds(result: Result) -> float:
    return max(milliseconds(result), _SHORTEST_TIME)


def time_series(study: Study) -> dict[str, list[Result]]:
    """The lines of the time figure, by their labels."""

    def span(values: list[float]) -> str:
        return f"{passes(min(values))}–{passes(max(values))}"

    # A subset may be easier or harder than the whole, so its score has no place on the same axis.
    n = max((r.n for r in study.scored("main") + study.scored("steps") or study.scored()), default=0)

    def whole(*kind: Kind) -> list[Result]:
        return [result for result in study.scored(*kind) if result.n == n]

    series = {}
    lone = []
    for label, line in grouped(whole("main"), lambda result: _over_k(study, result)).items():
        if line[1:]:
            series[f"{label}, k = {span([r.k for r in line])}"] = line
        else:
            lone += line
    for line in grouped(lone, lambda result: (result.model, method(result))).values():
        name, counts = [study.model_label(line[0]), *unusual_method(line[0])], [r.nfe or 0 for r in line]
        label = ", ".join([*name, f"{span(counts)} passes"]) if line[1:] else study.label(line[0])
        series[label] = sorted(line, key=_milliseconds)
    for label, line in grouped(whole("steps"), lambda result: _over_steps(study, result)).items():
        if line[1:]:
            series[f"{label}, {span([result.steps or 0 for result in line])} steps"] = line
    others = (result for result in whole() if not is_trial(result))
    return series or grouped(others, lambda result: _over_k(study, result))


def time_figures(study: Study) -> Iterator[Figure]:
    if not (series := time_series(study)):
        return
    results = [result for line in series.values() for result in line]
    pro_rata = any(map(is_pro_rata, results))
    labels = [*series, *["Hollow: a share of a larger pool's time"] * pro_rata]
    with drawing(height_with_legend(3.2, labels)) as canvas:
        axes = canvas.subplots()
        handles = plot_series(axes, study, list(series.values()), _milliseconds, hollow=is_pro_rata)
        if pro_rata:
            handles.append(Line2D([], [], marker="o", linestyle="none", color="#777777", mfc="white"))
        widen_log_axis(axes)
        axes.set_xlabel("Milliseconds per source, for decoding and selection (log scale)")
        annotate(canvas, study.title, handles, labels)
        caption = (
            f"{study.title}; {study.quality_label} with 95% intervals, on {results[0].n:,} sources. "
            f"Higher and further left is better. {study.timed_on(results)}"
        )
        run_ids = [result.run_id for result in results]
        yield finish(canvas, f"{study.name}-time", "Quality against measured time", caption, run_ids)


def training_figures(name: str, run: Results, key: str) -> Iterator[Figure]:
    models = {label: m for label, m in run.models.items() if m.dataset == key and (m.curve or m.losses)}
    # Beside the main models, the short runs of an ablation would be a tangle in one corner.
    main = {result.model for result in run.results if "main" in result.kinds}
    models = {label: model for label, model in models.items() if label in main} or models
    if not models:
        return
    data = dataset_label(run.datasets[key])
    named = [label for label, model in models.items() if model.repeats not in models]
    labels = [model_label(run, label) for label in named]
    with drawing(height_with_legend(2.7, labels)) as canvas:
        losses, scores = canvas.subplots(1, 2, width_ratios=[3, 2])
        for axes, measure in ((losses, "loss"), (scores, "valid_chrf")):
            lines: dict[str, Artist] = {}
            for label, model in models.items():
                colour, marker = model_look(run, label)
                record = model.losses if model.losses and measure == "loss" else model.curve
                points = [point for point in record if measure in point]
                xs, ys = [point["step"] for point in points], [point[measure] for point in points]
                dashes, every = ":" if model.repeats else "-", [-1] if len(xs) > _MOST_MARKERS else 1
                (lines[label],) = axes.plot(
                    xs, ys, dashes, color=colour, marker=marker, ms=3, markevery=every, lw=1
                )
            axes.set_xlabel("Updates")
            axes.set_xlim(0, max(1.03 * axes.dataLim.x1, 1))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(_PLAIN)
        losses.set_title("Training loss")
        low, high = losses.dataLim.intervaly
        if 0 < 5 * low < high:  # or the first updates would flatten the rest
            losses.set(yscale="log", title="Training loss (log scale)")
            losses.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            losses.yaxis.set_major_formatter(_PLAIN)
            losses.yaxis.set_minor_locator(NullLocator())
        scores.set(title="Validation chrF", ylim=(0, max(1.05 * scores.get_ylim()[1], 1)))
        annotate(canvas, data, [lines[label] for label in named], labels)
        caption = f"{data}. Families have different losses, so only their validation scores can be compared."
        if len(named) < len(models):
            caption += " A dotted line is the model of its colour, trained with another seed."
        run_ids = [model.run_id for model in models.values()]
        yield finish(canvas, f"{name}-training", "Training curves", caption, run_ids)
