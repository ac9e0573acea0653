"""Make a trained model the ready model `commongen`, and draw the README's picture of it.

Run `python scripts/ship_commongen.py MODEL_DIR` in a clone, and then update the model's card.
"""

import shutil
from pathlib import Path

import torch
import typer
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import ardiff
from ardiff.decoding import scored
from ardiff.decoding.generator import READY
from ardiff.models.storage import load_model, save_model
from ardiff.results.frames import Frame

EXAMPLE = "dog frisbee catch throw"
SHIPPED = READY / "commongen"
PICTURE = Path(__file__).parents[1] / "docs/trajectory.png"
ROW, LETTER = 0.24, 0.085  # inches


def draw(frames: list[Frame]) -> Figure:
    """A row for each step until the words are final, and a column for each position that they use."""
    used = [n for n, token in enumerate(frames[-1].tokens) if token]
    last = next(i for i, frame in enumerate(frames) if all(frame.settled[n] == 1 for n in used))
    rows = frames[: last + 1]
    widths = [0.15 + LETTER * max(len(row.tokens[n].strip()) for row in rows) for n in used]
    width, height = 0.8 + sum(widths), ROW * len(rows)
    figure = Figure((width, height), dpi=150)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(len(rows), 0))
    axes.set_axis_off()
    for y, row in enumerate(rows):
        axes.text(0.08, y + 0.5, f"step {row.step}", va="center_baseline")
        x = 0.8
        for n, own in zip(used, widths, strict=True):
            fill, ink = ("#c6dbef", "black") if row.settled[n] == 1 else ("#f6f6f6", "#666666")
            axes.add_patch(Rectangle((x, y), own, 1, fc=fill, ec="white"))
            axes.text(x + own / 2, y + 0.5, row.tokens[n].strip(), ha="center", va="center_baseline", c=ink)
            x += own
    return figure


def ship(trained: Path) -> None:
    model, tokenizer = load_model(trained, torch.device("cpu"))
    save_model(SHIPPED, model.half(), tokenizer)  # half the bytes; loading widens them again
    shutil.copyfile(trained / scored.FILE, SHIPPED / scored.FILE)
    (frames,) = ardiff.load(SHIPPED, "cpu").trajectories([EXAMPLE])
    draw(frames).savefig(PICTURE)
    print(frames[-1].text)


if __name__ == "__main__":
    typer.run(ship)
