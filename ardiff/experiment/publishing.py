"""Copying a finished experiment's report, with what made it, to a folder that can be committed."""

import base64
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.core.files import write_text
from ardiff.experiment import run_export
from ardiff.experiment.workspace import PARAMS, SCORES, home
from ardiff.metrics.results import Results
from ardiff.reporting.document import MLFLOW_UI
from ardiff.tracking.tracker import Tracker

SCORES_COPY = "scores"  # within a published report; `ardiff join` draws a new report from it
_LOCK = Path("dvc.lock")
_RUN_ADDRESS = re.compile(re.escape(MLFLOW_UI) + r"/#/experiments/[^/]*/runs/[\w-]+")


def _refuse_stale_results() -> None:
    if not (PARAMS.is_file() and _LOCK.is_file()):
        raise UserError("this folder has no finished experiment. Go to one where `dvc repro` has run.")
    if subprocess.run([sys.executable, "-m", "dvc", "status", "--quiet"], capture_output=True).returncode:
        raise UserError(
            "the report is older than this folder's settings, data or code. Run `dvc repro` first."
        )


def _link_figures(folder: Path) -> None:
    """The page embeds its figures, which a repository need not hold twice."""
    page = (folder / "index.html").read_text("utf-8")
    for figure in folder.glob("figures/*.png"):
        embedded = "data:image/png;base64," + base64.b64encode(figure.read_bytes()).decode()
        page = page.replace(embedded, f"figures/{figure.name}")
    write_text(folder / "index.html", page)


def link_runs(folder: Path) -> None:
    """The report's links lead to this folder's MLflow, which its readers will not have."""
    for page in (folder / "index.html", folder / "README.md"):
        write_text(page, _RUN_ADDRESS.sub(run_export.FILE, page.read_text("utf-8")))


def make_readable(folder: Path, export: run_export.RunExport) -> None:
    """Fit a report to readers who have neither the experiment's folder nor its MLflow."""
    _link_figures(folder)
    link_runs(folder)
    write_text(folder / run_export.FILE, export.model_dump_json() + "\n")


def _refuse_to_overwrite(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise UserError(f"{destination} is in the way, and ardiff overwrites nothing. Remove it first.")


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `destination` only if the block succeeds."""
    _refuse_to_overwrite(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".publish-") as scratch:
        (folder := Path(scratch, "report")).mkdir()
        yield folder
        folder.replace(destination)


def publish(destination: Path) -> int:
    """Write the folder whole or not at all, and count its runs."""
    _refuse_to_overwrite(destination)
    _refuse_stale_results()
    results = Results.read(SCORES)
    export = run_export.export_runs(Tracker(home(), results.preset), results)
    report = Path("reports", results.preset)
    if destination.resolve().is_relative_to(report.resolve()):
        raise UserError(f"{destination} lies in {report}, which `dvc repro` deletes. Name another folder.")
    with new_folder(destination) as folder:
        shutil.copytree(report, folder, dirs_exist_ok=True)
        (folder / SCORES_COPY).mkdir()
        for file in (PARAMS, _LOCK):
            shutil.copyfile(file, folder / file.name)
        for name in ("results.json", "statistics.npz"):
            shutil.copyfile(SCORES / name, folder / SCORES_COPY / name)
        make_readable(folder, export)
    return len(export.runs)
