"""A finished experiment's report, with what made it, in a folder that can be committed."""

import base64
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.files import read_json, read_versioned, write_bytes, write_json, write_text
from ardiff.core.parts import USER_PACKAGE
from ardiff.experiment.presets import read_with_comments, to_text
from ardiff.pipeline.params import Params
from ardiff.pipeline.workspace import OUTPUTS, PARAMS, PLAN, SCORES, home
from ardiff.publishing.privacy import Places, without_own_texts
from ardiff.reporting.layout.document import MLFLOW_UI
from ardiff.reporting.report import write_report
from ardiff.results.runs import FILE, FORMAT, RunExport
from ardiff.results.scores import Results
from ardiff.tracking import export
from ardiff.tracking.tracker import Tracker

_LOCK = Path("dvc.lock")
_RUN_ADDRESS = re.compile(re.escape(MLFLOW_UI) + r"/#/experiments/[^/]*/runs/[\w-]+")


def _refuse_stale_results() -> None:
    if not (PARAMS.is_file() and _LOCK.is_file()):
        raise UserError("this folder has no finished experiment. Go to one where `dvc repro` has run.")
    status = [sys.executable, "-m", "dvc", "status", "--quiet", "--with-deps", "score"]
    if subprocess.run(status, capture_output=True).returncode:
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
        write_text(page, _RUN_ADDRESS.sub(FILE, page.read_text("utf-8")))


def _refuse_to_overwrite(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise UserError(f"{destination} is in the way, and ardiff overwrites nothing. Remove it first.")


def _runs(results: Results) -> Any:
    if (SCORES / FILE).is_file():
        return read_versioned(SCORES / FILE, FORMAT)
    # An earlier release left them only in MLflow, which `dvc pull` does not fetch.
    tracker = Tracker(home(), results.preset)
    if not {run.info.run_id for run in tracker.search("")} >= set(export.cited_runs(results)):
        raise UserError(
            "MLflow lacks runs that the report cites. Run `ardiff upgrade`, and then `dvc repro`."
        )
    return export.export_runs(tracker, results)


def _copy_yaml(file: Path, folder: Path, places: Places) -> None:
    content = read_with_comments(file)
    before = to_text(content)
    after = places.hidden_in_prose(to_text(places.hidden(content)))
    write_bytes(folder / file.name, file.read_bytes() if after == before else after.encode())


def used_parts() -> list[Path]:
    """The user's code that some stage imports, with the data files that it names."""
    listings = filter(None, map(read_json, PLAN.glob("code/**/*.json")))  # a stage that is gone has none
    names = {name for listing in listings for name in listing["files"]}
    return sorted(Path(name) for name in names if name.startswith(f"{USER_PACKAGE}/"))


def publish(destination: Path, with_texts: bool, parts: list[Path]) -> Results:
    """Write the folder whole or not at all. The report is drawn anew, from only what may be published."""
    _refuse_to_overwrite(destination)
    _refuse_stale_results()
    results, params, places = Results.read(SCORES), Params.read(PARAMS), Places()
    report = Path("reports", results.preset)
    if destination.resolve().is_relative_to(report.resolve()):
        raise UserError(f"{destination} lies in {report}, which `dvc repro` writes. Name another folder.")
    if not with_texts:
        results = without_own_texts(results, params)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".publish-") as scratch:
        folder = Path(scratch, "report")
        for file in (PARAMS, _LOCK):
            _copy_yaml(file, folder, places)
        for file in parts:
            write_bytes(folder / file, file.read_bytes())
        write_json(folder / "scores/results.json", places.hidden(results.model_dump()))
        shutil.copyfile(SCORES / "statistics.npz", folder / "scores/statistics.npz")
        write_report(folder / "scores", folder, OUTPUTS, params.published, table_files=False)
        _link_figures(folder)
        link_runs(folder)
        runs = RunExport.parse(places.hidden(_runs(results)), SCORES / FILE)
        write_text(folder / FILE, runs.model_dump_json() + "\n")
        folder.replace(destination)
    return results
