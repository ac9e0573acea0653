"""What quality costs in passes, and what diversity costs in quality."""

from collections.abc import Iterator

from ardiff.reporting.analysis.study import DIVERSITY, Study, find_score, shared_sources
from ardiff.reporting.figures.curves import plot_series, time_series
from ardiff.reporting.layout.canvas import annotate, drawing, finish, height_with_legend, widen_log_axis
from ardiff.reporting.layout.document import Figure
from ardiff.results.scores import Result


def passes_figures(study: Study) -> Iterator[Figure]:
    series = {label: line for label, line in time_series(study).items() if all(r.nfe for r in line)}
    results = [result for line in series.values() for result in line]
    if len(results) < 2:
        return
    with drawing(height_with_legend(3.2, list(series))) as canvas:
        axes = canvas.subplots()
        handles = plot_series(axes, study, list(series.values()), lambda result: result.nfe or 1)
        widen_log_axis(axes)
        axes.set_xlabel("Decoder passes per source, over all candidates (log scale)")
        annotate(canvas, study.title, handles, list(series))
        caption = (
            f"{study.title}; {study.quality_label} with 95% intervals, on {results[0].n:,} sources. "
            "Higher and further left is better. Some passes cost more than others."
        )
        yield finish(
            canvas, f"{study.name}-passes", "Quality against passes", caption, [r.run_id for r in results]
        )


def diversity_figures(study: Study) -> Iterator[Figure]:
    def self_bleu(result: Result) -> float:
        score = find_score(result, DIVERSITY, "self_bleu")
        return (score and score.value) or 0

    if len(results := study.scored("diversity")) < 2:
        return
    labels, n = [study.label(result) for result in results], shared_sources(results)
    with drawing(height_with_legend(3.2, labels)) as canvas:
        axes = canvas.subplots()
        handles = plot_series(axes, study, [[result] for result in results], self_bleu, n, scale="linear")
        axes.set(xlabel="Self-BLEU of a source's candidates (lower is more diverse)")
        axes.set_xlim(-2, 102)  # the whole range, or a difference within chance would fill the figure
        annotate(canvas, f"{study.title}, n = {n:,}", handles, labels)
        caption = (
            f"{study.title}; {study.quality_label} of the selected candidate, with 95% intervals. Higher and "
            "further left is better. Nonsense is diverse too, so neither axis means much alone."
        )
        title = "Quality against diversity"
        yield finish(canvas, f"{study.name}-diversity-curve", title, caption, [r.run_id for r in results])
