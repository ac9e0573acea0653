"""The runs that results cite, as the content of `runs.json`."""

from typing import Any

from ardiff.results.runs import FORMAT
from ardiff.results.scores import Results
from ardiff.tracking.tracker import Tracker

# These hold only in the store or the repository of the experiment, which a report's readers do not have.
_LOCAL_TAGS = ("process", "fingerprint", "model_uri", "mlflow.", "uncommitted")


def cited_runs(results: Results) -> list[str]:
    cited = [*(model.run_id for model in results.models.values()), *(row.run_id for row in results.results)]
    cited += [row.run_id for row in results.baselines if row.run_id]
    points = (point for model in results.models.values() if model.grid for point in model.grid.points)
    cited += [run for point in points for each in point.trials for run in (each.training_run_id, each.run_id)]
    return list(dict.fromkeys(cited))


def export_runs(tracker: Tracker, results: Results) -> dict[str, Any]:
    runs = [_exported(tracker, run_id) for run_id in cited_runs(results)]
    return {"format": FORMAT, "preset": results.preset, "runs": runs}


def _exported(tracker: Tracker, run_id: str) -> dict[str, Any]:
    run = tracker.client.get_run(run_id)
    metrics = {0: dict(sorted(run.data.metrics.items()))}
    if run.data.tags["stage"] == "train":  # the other kinds have no history to ask for
        metrics = tracker.history(run_id)
    return {
        "id": run_id,
        "name": run.info.run_name,
        "parameters": dict(sorted(run.data.params.items())),
        "tags": {key: text for key, text in sorted(run.data.tags.items()) if not key.startswith(_LOCAL_TAGS)},
        "metrics": {str(step): metrics[step] for step in sorted(metrics)},
    }
