"""The paper's Figure 3: a sentence emerging."""

import itertools
import math
import textwrap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from rich.cells import cell_len

from ardiff.reporting.analysis.names import clipped, dataset_label, model_label
from ardiff.reporting.analysis.study import grouped
from ardiff.reporting.layout.canvas import WIDTH, drawing, finish, legible
from ardiff.reporting.layout.document import Figure, Slider
from ardiff.results.frames import frames
from ardiff.results.scores import Results, Trajectory

STATES_DRAWN = 6
POSITIONS_DRAWN = 48
# Inches.
_ROW, _LETTER, _LINE, _LEFT, _GAP = 0.21, 0.068, 0.16, 0.82, 0.16
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.15, 0.55, 64)))  # all light enough for black text
_FADED = "#767676"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 92 * len(text) // cell_len(text))


def _bands(widths: dict[int, float]) -> list[dict[int, float]]:
    """Positions broken into lines of about equal length that fit the page, each with its left edge."""
    bands: list[dict[int, float]] = []
    room, total = WIDTH - 0.05 - _LEFT, sum(widths.values())
    right = _LEFT + min(room, total / math.ceil(total / room) + max(widths.values()))
    edge = WIDTH
    for position, width in widths.items():
        if edge + width > right:
            bands.append({})
            edge = _LEFT
        bands[-1][position] = edge
        edge += width
    return bands


def _trajectory_figure(name: str, title: str, run: Results, trajectory: Trajectory) -> Figure:
    count, final = len(trajectory.steps), trajectory.tokens[-1]
    rows = sorted(set(np.linspace(0, count - 1, min(count, STATES_DRAWN)).round().astype(int)))
    used = [i for i, token in enumerate(final) if token.strip()] or list(range(len(final)))
    positions = used[:POSITIONS_DRAWN]
    shown = {(r, i): legible(clipped(trajectory.tokens[r][i], 14)) or "·" for r in rows for i in positions}
    letters = {i: max(2, *(cell_len(shown[r, i]) for r in rows)) for i in positions}
    widths = {i: min(0.1 + _LETTER * letters[i], WIDTH - _LEFT - 0.1) for i in positions}
    states = frames(trajectory.steps, trajectory.tokens)
    settled = {i: next(state.step for state in states if state.settled[i] == 1) for i in positions}
    logits = {(r, i): trajectory.logits[r][i] for r, i in shown if trajectory.steps[r] >= settled[i]}
    lowest = min(logits.values())
    shade = ScalarMappable(Normalize(lowest, max(*logits.values(), lowest + 1)), _SHADES)

    dataset = run.datasets[run.models[trajectory.model].dataset]
    about = f"{dataset_label(dataset)}, {model_label(run, trajectory.model)}"
    texts = [
        about,
        f"Source: {clipped(trajectory.source, 200)}",
        f"Reference: {clipped(trajectory.reference, 200)}",
    ]
    lines = [line for text in texts for line in _wrapped(legible(text))]
    bands = _bands(widths)
    top, band_height = 0.18 + _LINE * len(lines), _ROW * (len(rows) + 1) + _GAP
    height = top + band_height * len(bands) + 0.32
    with drawing(height, managed=False) as canvas:
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()

        def write(x: float, y: float, text: str, colour: str = "black", align: str = "center") -> None:
            axes.text(x, y + _ROW / 2, text, ha=align, va="center_baseline", fontsize=8, color=colour)

        for i, line in enumerate(lines):
            write(0.08, 0.04 + _LINE * i, line, "#444444" if i else "black", "left")
        for b, band in enumerate(bands):
            y = top + band_height * b
            for r in rows:
                write(0.08, y, f"step {trajectory.steps[r]}", align="left")
                for i, x in band.items():
                    fill = shade.to_rgba(np.array([logits[r, i]]))[0] if (r, i) in logits else "#f6f6f6"
                    axes.add_patch(Rectangle((x, y), widths[i], _ROW, fc=fill, ec="white", lw=0.8))
                    write(x + widths[i] / 2, y, shown[r, i], "black" if (r, i) in logits else _FADED)
                y += _ROW
            write(0.08, y, "settled at", "#0072B2", "left")
            for i, x in band.items():
                write(x + widths[i] / 2, y, str(settled[i]), "#0072B2")
        caption = (
            f"{about}. Each row gives the likeliest token at each position after that step. A token is grey "
            "while it still changes, and blue once it has settled. Positions that end up blank are left out, "
            "and a dot is a blank."
        )
        if any(logits.values()):  # not every sampler gives them
            bar = canvas.add_axes((_LEFT / WIDTH, 0.25 / height, 0.3, 0.08 / height))
            canvas.colorbar(shade, cax=bar, orientation="horizontal").ax.tick_params(labelsize=7, length=2)
            write(0.08, height - 0.4, "logit", align="left")
            caption += " A darker blue means that the model is surer (a higher logit)."
        if used[POSITIONS_DRAWN:]:
            caption += f" The first {POSITIONS_DRAWN} tokens are shown."
        return finish(canvas, name, title, caption, [trajectory.run_id])


def trajectory_figures(name: str, run: Results, key: str) -> Iterator[Figure]:
    """A figure for each source and model. A source's first one brings a slider with all its models."""
    chosen = [t for t in run.trajectories if run.models[t.model].dataset == key and t.tokens and t.tokens[-1]]
    numbers = itertools.count(1)
    for sentence, (texts, group) in enumerate(grouped(chosen, lambda t: (t.source, t.reference)).items(), 1):
        beside = [(model_label(run, t.model), frames(t.steps, t.tokens)) for t in group]
        title = f"Sentence {sentence} (paper: Appendix B)"
        title = "A sentence emerging (paper: Figure 3)" if sentence == 1 else title
        first = _trajectory_figure(f"{name}-trajectory-{next(numbers)}", title, run, group[0])
        yield replace(first, slider=Slider(*texts, beside))
        for other in group[1:]:
            title = f"Sentence {sentence}, by {model_label(run, other.model)}"
            yield _trajectory_figure(f"{name}-trajectory-{next(numbers)}", title, run, other)
