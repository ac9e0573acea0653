"""A run that holds the report's files."""

from pathlib import Path

from ardiff.core.files import hash_files
from ardiff.results.scores import Results
from ardiff.tracking.tracker import Tracker
from ardiff.tracking.upgraded import take_over


def log_report(tracker: Tracker, folder: Path, results: Results) -> None:
    if tracker.finished(fingerprint := hash_files(folder)):
        return
    # Another release's report is of these results if it came after all of them. A clone has none of them.
    began = {run.info.run_id: run.info.start_time for run in tracker.search("tags.stage = 'score'")}
    if all(row.run_id in began for row in results.results):
        latest = max(began[row.run_id] for row in results.results)
        take_over(tracker, "report", fingerprint, {}, f"attributes.start_time >= {latest}")
    with tracker.ending(tracker.start("report", fingerprint, {}, {"stage": "report"})) as run_id:
        tracker.log_folder(run_id, folder)
