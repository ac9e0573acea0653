"""Quality against decoding steps, as runs of their own: MLflow draws a line only within one run."""

from collections import defaultdict
from collections.abc import Iterable

from ardiff.core.files import hash_values
from ardiff.tracking.tracker import Tracker
from ardiff.tracking.upgraded import take_over

_SHARED = ("dataset", "split", "model", "sampler", "k", "n")
_METRICS = ("bleu", "bleu4", "rouge1", "rouge2", "rougeL")


def log_step_curves(tracker: Tracker, run_ids: Iterable[str]) -> None:
    """One for each group of these scored runs that differ in nothing but their steps."""
    curves: dict[tuple[tuple[str, str], ...], dict[int, dict[str, float]]] = defaultdict(dict)
    latest: dict[tuple[tuple[str, str], ...], int] = defaultdict(int)  # when a curve's last run began
    for run_id in run_ids:
        whole = tracker.client.get_run(run_id)
        run = whole.data
        if run.tags.get("stage") == "score" and "steps" in run.params:
            shared = {key: text for key, text in run.params.items() if key in _SHARED or "decoding." in key}
            values = {f"{name}_by_steps": run.metrics[name] for name in _METRICS if name in run.metrics}
            settings = tuple(sorted(shared.items()))
            curves[settings][int(run.params["steps"])] = values
            latest[settings] = max(latest[settings], whole.info.start_time)
    for settings, points in curves.items():
        if len(points) > 1 and not tracker.finished(fingerprint := hash_values(settings, points)):
            parameters = dict(settings)
            name = "{model}, {sampler}, k = {k}, {n} {split} sources".format_map(parameters)
            take_over(tracker, name, fingerprint, parameters, f"attributes.start_time >= {latest[settings]}")
            with tracker.ending(tracker.start(name, fingerprint, parameters, {"stage": "curve"})) as run_id:
                logged = tracker.history(run_id)  # before a kill or an upgrade
                tracker.log(
                    run_id, {step: points[step] for step in points if points[step] != logged.get(step)}
                )
