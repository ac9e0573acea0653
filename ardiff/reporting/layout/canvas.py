"""The look of the figures, and their reproducible PNG and PDF."""

import io
import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator

from ardiff.reporting.layout.document import Figure
from ardiff.reporting.layout.markup import one_line
from ardiff.results.scores import Results

WIDTH = 6.5  # inches: the text block of a one-column paper

# Okabe and Ito's colours and three of Tol's, which colour-blind readers can tell apart. Markers do that in
# grey print. The two counts share no factor, so 90 models pass before a pair comes again.
_COLOURS = (
    *("#0072B2", "#D55E00", "#000000", "#009E73", "#CC79A7"),
    *("#E69F00", "#56B4E9", "#332288", "#882255", "#999933"),
)
_MARKERS = "os^DPvXp*"
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Nirmala UI"),
)
_STYLE = {
    "text.parse_math": False,  # users' text may hold dollar signs
    "font.size": 8.5,
    "figure.titlesize": 9,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 3,
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


@cache
def _drawable() -> set[int]:
    paths = [font_manager.findfont(font_manager.FontProperties(family=[name])) for name in _fonts()]
    return {code for path in paths for code in font_manager.get_font(path).get_charmap()}


def legible(text: str) -> str:
    """With the code point in place of each character that no installed font draws."""
    return "".join(c if ord(c) in _drawable() else f"[U+{ord(c):04X}]" for c in one_line(text))


def model_look(run: Results, name: str) -> tuple[str, str]:
    """A colour and a marker that a model keeps in every figure. The main models come first."""
    model, main = run.models[name], {result.model for result in run.results if "main" in result.kinds}
    peers = [key for key, other in run.models.items() if other.dataset == model.dataset and not other.repeats]
    place = sorted(peers, key=lambda key: key not in main).index(model.repeats or name)
    return _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]


def height_with_legend(plot: float, labels: list[str]) -> float:
    return plot + 0.18 * math.ceil(len(labels) / _legend_columns(labels))


def _legend_columns(labels: list[str]) -> int:
    fitting = max(1, 116 // (max(len(legible(label)) for label in labels) + 9))  # in characters
    return math.ceil(len(labels) / math.ceil(len(labels) / fitting))


def widen_log_axis(axes: Axes, fine_ticks_up_to: float = 1000) -> None:
    """Leave room beside the points, and span enough for several ticks. A wide span gets one a decade."""
    low, high = axes.get_xlim()
    margin = max(1.5, math.sqrt(12 * low / high))
    axes.set_xlim(low / margin, high * margin)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > fine_ticks_up_to else (1, 2, 5)))


def annotate(canvas: Canvas, title: str, handles: list[Artist], labels: list[str]) -> None:
    canvas.suptitle(textwrap.fill(legible(title), 90))
    shown = [legible(label) for label in labels]
    canvas.legend(handles, shown, loc="outside lower center", ncols=_legend_columns(labels))


@contextmanager
def drawing(height: float, managed: bool = True) -> Iterator[Canvas]:
    """A blank figure, untouched by the user's matplotlibrc. Call `finish` inside the block."""
    with style.context(["default", {**_STYLE, "font.family": _fonts()}]):
        yield Canvas(figsize=(WIDTH, height), layout="constrained" if managed else None)


def finish(canvas: Canvas, name: str, title: str, caption: str, run_ids: list[str]) -> Figure:
    """The files carry their MLflow run ids, and no date."""
    run_ids = list(dict.fromkeys(run_ids))
    trace = "MLflow runs: " + " ".join(run_ids)
    png, pdf = io.BytesIO(), io.BytesIO()
    canvas.savefig(png, format="png", dpi=200, metadata={"Description": trace})
    canvas.set_layout_engine("none")  # laid out already
    canvas.savefig(pdf, format="pdf", metadata={"Subject": trace, "CreationDate": None})
    return Figure(name, title, caption, png.getvalue(), pdf.getvalue(), run_ids)
