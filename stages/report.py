"""Write the report, and log it."""

import tempfile
from pathlib import Path

from ardiff.core.errors import exit_on_user_error
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.own_files import clear_report, keep_from_checkout, replace_report
from ardiff.pipeline.report_job import ReportJob
from ardiff.pipeline.workspace import OUTPUTS, SCORES, home, preview_folder, read_plan
from ardiff.reporting.report import write_report
from ardiff.results.scores import Results
from ardiff.tracking.reports import log_report
from ardiff.tracking.tracker import Tracker, explained_failures


def report() -> None:
    current_code("report")
    results = Results.read(SCORES)
    preset = results.preset
    folder = Path("reports", preset)
    with tempfile.TemporaryDirectory() as scratch, explained_failures():
        written = Path(scratch)  # apart from the user's files, which are not for MLflow
        write_report(SCORES, written, OUTPUTS, read_plan(ReportJob, "report").published)
        replace_report(folder, written)
        clear_report(preview_folder(preset))
        log_report(Tracker(home(), preset), written, results)
    keep_from_checkout(SCORES.parent)
    print(f"The report is {folder / 'index.html'}.")
    print("To compare the runs: MLFLOW_DISABLE_TELEMETRY=true mlflow ui")


if __name__ == "__main__":
    with exit_on_user_error():
        report()
