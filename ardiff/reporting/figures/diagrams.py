"""The paper's Figure 1: token timesteps."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from ardiff.diffusion.timestep import skip_grid
from ardiff.diffusion.timesteps.left_to_right import LeftToRight
from ardiff.diffusion.timesteps.uniform import Uniform
from ardiff.reporting.analysis.names import dataset_label
from ardiff.reporting.analysis.study import PAPER_ANCHOR
from ardiff.reporting.layout.canvas import drawing, finish, legible
from ardiff.reporting.layout.document import Figure
from ardiff.results.scores import Results

STEPS_DRAWN = 5


def timestep_figures(name: str, run: Results, key: str) -> Iterator[Figure]:
    models = [
        model
        for model in run.models.values()
        if (model.dataset, (model.timestep_function or {}).get("name")) == (key, "left-to-right")
        and "timesteps" in model.network
    ]
    if not models:
        return
    model = max(models, key=lambda model: model.anchor == PAPER_ANCHOR)
    N, T, anchor = model.target_length, model.network["timesteps"], model.anchor or PAPER_ANCHOR
    steps = min(STEPS_DRAWN, T - 1)
    decoded = np.linspace(0, N, steps + 1).round()[:, None]
    panels = {
        "(a) Uniform (GENIE)": Uniform().table(N, T)[skip_grid(T, steps)],
        "(b) Autoregressive": (np.arange(N) >= decoded) * (T - 1),
        "(c) AR-Diffusion": LeftToRight(anchor=anchor).table(N, T)[skip_grid(T + N, steps)],
    }
    colours = colormaps["viridis"](np.linspace(0.85, 0, steps + 1))
    corner = int(anchor * N), T - 1
    data = dataset_label(run.datasets[key])
    with drawing(2.7) as canvas:
        all_axes = canvas.subplots(1, 3, sharey=True, width_ratios=[1, 1, 1.5])
        for axes, (title, states) in zip(all_axes, panels.items(), strict=True):
            drawstyle = "steps-mid" if "(b)" in title else "default"
            lines = [
                axes.plot(f, color=c, drawstyle=drawstyle)[0] for f, c in zip(states, colours, strict=True)
            ]
            axes.set(title=title, xlabel="Position n")
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
            axes.grid(False)
        for f, colour in zip(states, colours, strict=True):
            axes.plot([N - 1, corner[0]], [f[-1], corner[1]], ":", color=colour, lw=0.8)
        star = axes.plot(*corner, "*", color="#D55E00", ms=9)
        all_axes[0].set_ylabel("Token timestep f(n, t)")
        labels = ["start", *(f"step {i + 1}" for i in range(steps)), "anchor"]
        canvas.legend(
            [*lines, *star], labels, loc="outside lower center", ncols=len(labels), handlelength=1.5
        )
        canvas.suptitle(textwrap.fill(legible(f"{data}: N = {N}, T = {T:,}, anchor {anchor:g}N"), 90))
        caption = (
            f"{data}. Each line is the state after one of {steps} decoding steps, from noise (top) to text "
            f"(bottom); in (b), after a further {1 / steps:.0%} of the tokens. (a) and (c) come from the "
            "functions that training and decoding use."
        )
        yield finish(
            canvas, f"{name}-timesteps", "Token timesteps (paper: Figure 1)", caption, [model.run_id]
        )
