"""Write the report, and log it."""

import tempfile
from pathlib import Path

from ardiff.experiment.code_lists import current_code
from ardiff.experiment.own_files import clear_report, keep_from_checkout, replace_report
from ardiff.experiment.workspace import OUTPUTS, SCORES, home, preview_folder
from ardiff.metrics.results import Results
from ardiff.reporting.report import write_report
from ardiff.tracking.reports import log_report
from ardiff.tracking.tracker import Tracker, explained_failures


def report() -> None:
    current_code("report")
    results = Results.read(SCORES)
    preset = results.preset
    folder = Path("reports", preset)
    with tempfile.TemporaryDirectory() as scratch, explained_failures():
        written = Path(scratch)  # apart from the user's files, which are not for MLflow
        write_report(SCORES, written, OUTPUTS)
        replace_report(folder, written)
        clear_report(preview_folder(preset))
        log_report(Tracker(home(), preset), written, results)
    keep_from_checkout(SCORES.parent)
    print(f"The report is {folder / 'index.html'}.")
    print("To compare the runs: MLFLOW_DISABLE_TELEMETRY=true mlflow ui")
