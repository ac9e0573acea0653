"""How the models are noised: their token timesteps (the paper's Figure 1), and their noise schedules."""

import math
import textwrap
from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ardiff.diffusion.timestep import TimestepFunction, skip_grid
from ardiff.diffusion.timesteps.left_to_right import LeftToRight
from ardiff.diffusion.timesteps.uniform import Uniform
from ardiff.reporting.analysis.names import clipped, dataset_label, settings_label
from ardiff.reporting.analysis.study import grouped
from ardiff.reporting.layout.canvas import annotate, drawing, finish, height_with_legend, legible, model_look
from ardiff.reporting.layout.document import Figure
from ardiff.results.scores import STEPS_DRAWN, Results, TrainedModel

_COLUMNS = 3
_UNIFORM, _AUTOREGRESSIVE = "Uniform (GENIE)", "Autoregressive"


class Panel(NamedTuple):
    title: str
    states: list[list[int]]  # each position's timestep, at the start and after each step
    anchor: tuple[int, int] | None = None


def _part_label(part: dict[str, Any]) -> str:
    settings = settings_label({key: value for key, value in part.items() if key != "name"})
    return clipped(part["name"] + f" ({settings})" * bool(settings), 60)


def _states(function: TimestepFunction, model: TrainedModel) -> list[list[int]]:
    table = function.table(model.target_length, model.network["timesteps"])
    return table[skip_grid(len(table), min(STEPS_DRAWN, len(table) - 1))].tolist()


def _panel(model: TrainedModel) -> Panel | None:
    """Earlier releases stored no states. Those of the paper's two functions can be worked out again."""
    function, stored = model.timestep_function, model.noise.timesteps
    if not function or "timesteps" not in model.network:
        return None
    if function == {"name": "uniform"}:
        return Panel(_UNIFORM, stored or _states(Uniform(), model))
    walk = f", walk {share:g}" if (share := model.options.get("walk")) else ""
    if model.anchor and function == {"name": "left-to-right", "anchor": model.anchor}:
        corner = int(model.anchor * model.target_length), model.network["timesteps"] - 1
        states = stored or _states(LeftToRight(anchor=model.anchor), model)
        return Panel(f"AR-Diffusion, anchor {model.anchor:g}N{walk}", states, corner)
    return Panel(_part_label(function) + walk, stored) if stored else None


def _references(model: TrainedModel) -> list[Panel]:
    N, T = model.target_length, model.network["timesteps"]
    decoded = np.linspace(0, N, STEPS_DRAWN + 1).round()[:, None]
    one_by_one = (np.arange(N) >= decoded) * (T - 1)
    return [Panel(_UNIFORM, _states(Uniform(), model)), Panel(_AUTOREGRESSIVE, one_by_one.tolist())]


def _draw(axes: Axes, panel: Panel) -> dict[str, Artist]:
    """Returns what the legend needs."""
    colours = colormaps["viridis"](np.linspace(0.85, 0, STEPS_DRAWN + 1))
    drawstyle, drawn = "steps-mid" if panel.title == _AUTOREGRESSIVE else "default", dict[str, Artist]()
    for step, f in enumerate(panel.states):
        drawn[f"step {step}" if step else "start"] = axes.plot(f, color=colours[step], drawstyle=drawstyle)[0]
        if corner := panel.anchor:
            axes.plot([len(f) - 1, corner[0]], [f[-1], corner[1]], ":", color=colours[step], lw=0.8)
    if panel.anchor:
        (drawn["anchor"],) = axes.plot(*panel.anchor, "*", color="#D55E00", ms=9)
    axes.set_xlabel("Position n")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(False)
    return drawn


def timestep_figures(name: str, run: Results, key: str) -> Iterator[Figure]:
    found = [(m, panel) for m in run.models.values() if m.dataset == key and (panel := _panel(m))]
    if not found:
        return
    first = next((model for model, panel in found if panel.title != _UNIFORM), found[0][0])
    panels = list({repr(panel): panel for panel in (*_references(first), *(p for _, p in found))}.values())
    data, rows = dataset_label(run.datasets[key]), math.ceil(len(panels) / _COLUMNS)
    with drawing(0.7 + 2 * rows) as canvas:
        legend: dict[str, Artist] = {}
        for i, panel in enumerate(panels):
            axes = canvas.add_subplot(rows, min(_COLUMNS, len(panels)), i + 1)
            legend |= _draw(axes, panel)
            axes.set_title(textwrap.fill(legible(f"({ascii_lowercase[i % 26]}) {panel.title}"), 30))
            axes.set_ylabel("" if i % _COLUMNS else "Token timestep f(n, t)")
        handles, labels = list(legend.values()), list(legend)
        canvas.legend(handles, labels, loc="outside lower center", ncols=len(labels), handlelength=1.5)
        canvas.suptitle(textwrap.fill(legible(data), 90))
        caption = (
            f"{data}. Each line is the state after one of {STEPS_DRAWN} decoding steps, from noise (top) to "
            f"text (bottom); in (b), after a further {1 / STEPS_DRAWN:.0%} of the tokens. Any panels after "
            "(b) come from the functions that the models train and decode with."
        )
        run_ids = [model.run_id for model, _ in found if not model.repeats]
        yield finish(canvas, f"{name}-timesteps", "Token timesteps (paper: Figure 1)", caption, run_ids)


def schedule_figures(name: str, run: Results, key: str) -> Iterator[Figure]:
    models = {n: m for n, m in run.models.items() if m.dataset == key and m.noise.alpha_bar and not m.repeats}
    curves = grouped(
        models, lambda each: (str(models[each].noise_schedule), str(models[each].noise.alpha_bar))
    )
    if not curves:
        return
    data = dataset_label(run.datasets[key])
    labels = [
        f"{_part_label(models[names[0]].noise_schedule or {})}: {clipped(', '.join(names), 50)}"
        for names in curves.values()
    ]
    with drawing(height_with_legend(2.4, labels)) as canvas:
        axes = canvas.subplots()
        handles: list[Artist] = []
        for first, *_ in curves.values():
            colour, marker = model_look(run, first)
            points = np.transpose(models[first].noise.alpha_bar)
            handles += axes.plot(*points, color=colour, marker=marker, markevery=7)
        axes.set(xlabel="Timestep t", ylabel="Share of the signal left, ᾱ", ylim=(0, 1.02))
        annotate(canvas, data, handles, labels)
        caption = (
            f"{data}. How much of a token's embedding is left at each timestep, as training starts. "
            "A family may add more noise than its schedule does, and its curve includes that."
        )
        run_ids = [model.run_id for model in models.values()]
        yield finish(canvas, f"{name}-schedules", "Noise schedules", caption, run_ids)
