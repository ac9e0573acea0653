"""Write the report, and log it."""

import tempfile
from pathlib import Path

from ardiff.core.files import hash_files
from ardiff.experiment.code_lists import current_code
from ardiff.experiment.own_files import clear_report, replace_report
from ardiff.experiment.workspace import OUTPUTS, SCORES, home, preview_folder
from ardiff.metrics.results import Results
from ardiff.reporting.report import write_report
from ardiff.tracking.tracker import Tracker, explained_failures


def report() -> None:
    current_code("report")
    preset = Results.read(SCORES).preset
    folder = Path("reports", preset)
    with tempfile.TemporaryDirectory() as scratch, explained_failures():
        written = Path(scratch)  # apart from the user's files, which are not for MLflow
        write_report(SCORES, written, OUTPUTS)
        replace_report(folder, written)
        clear_report(preview_folder(preset))
        tracker, fingerprint = Tracker(home(), preset), hash_files(written)
        if not tracker.finished(fingerprint):
            with tracker.ending(tracker.start("report", fingerprint, {}, {"stage": "report"})) as run_id:
                tracker.log_folder(run_id, written)
    print(f"The report is {folder / 'index.html'}. To compare the runs: mlflow ui")
