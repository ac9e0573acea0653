"""Loading a published report's runs into another MLflow store."""

from tqdm import tqdm

from ardiff.core.files import hash_values
from ardiff.results.runs import RunExport
from ardiff.tracking.step_curves import log_step_curves
from ardiff.tracking.tracker import Tracker


def load_runs(tracker: Tracker, export: RunExport) -> int:
    """Add the runs that the store lacks, and count them. MLflow gives each a new id."""
    new_ids: dict[str, str] = {}
    added = 0
    for run in tqdm(export.runs, "load", unit=" runs", delay=2):
        fingerprint = hash_values("published", run.id)
        if not (run_id := tracker.finished(fingerprint)):
            tags = run.tags | {"published_run_id": run.id}
            if training_run_id := new_ids.get(tags.pop("training_run_id", "")):
                tags |= tracker.link_to_training(training_run_id)
            with tracker.ending(tracker.start(run.name, fingerprint, run.parameters, tags)) as run_id:
                tracker.log(run_id, {int(step): values for step, values in run.metrics.items()})
            added += 1
        new_ids[run.id] = run_id
    log_step_curves(tracker, new_ids.values())
    return added
