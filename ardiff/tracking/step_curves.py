"""Quality against decoding steps, as runs of their own: MLflow draws a line only within one run."""

from collections import defaultdict
from collections.abc import Iterable

from ardiff.core.files import hash_values
from ardiff.tracking.tracker import Tracker

_SHARED = ("dataset", "split", "model", "sampler", "k", "n")
_METRICS = ("bleu", "bleu4", "rouge1", "rouge2", "rougeL")


def log_step_curves(tracker: Tracker, run_ids: Iterable[str]) -> None:
    """One for each group of these scored runs that differ in nothing but their steps."""
    curves: dict[tuple[tuple[str, str], ...], dict[int, dict[str, float]]] = defaultdict(dict)
    for run_id in run_ids:
        run = tracker.client.get_run(run_id).data
        if run.tags.get("stage") == "score" and "steps" in run.params:
            shared = {key: text for key, text in run.params.items() if key in _SHARED or "decoding." in key}
            values = {f"{name}_by_steps": run.metrics[name] for name in _METRICS if name in run.metrics}
            curves[tuple(sorted(shared.items()))][int(run.params["steps"])] = values
    for settings, points in curves.items():
        if len(points) > 1 and not tracker.finished(fingerprint := hash_values(settings, points)):
            parameters = dict(settings)
            name = "{model}, {sampler}, k = {k}, {n} {split} sources".format_map(parameters)
            with tracker.ending(tracker.start(name, fingerprint, parameters, {"stage": "curve"})) as run_id:
                if not tracker.client.get_run(run_id).data.metrics:  # as it may have, before a kill
                    tracker.log(run_id, points)
