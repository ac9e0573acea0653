"""One MLflow run for each scored configuration, and a training run for each model that lacks one."""

from collections.abc import Mapping
from typing import Any

from ardiff.core.files import hash_values
from ardiff.results.grids import GridPoint, Validation
from ardiff.results.scores import Baseline, Dataset, Result, Score, TrainedModel
from ardiff.tracking.provenance import provenance_tags
from ardiff.tracking.tracker import Tracker
from ardiff.tracking.training import TrainingRun
from ardiff.tracking.upgraded import take_over
from ardiff.training.history import TrainingSummary
from ardiff.training.job import TrainJob


def training_run(tracker: Tracker, name: str, job: TrainJob, summary: TrainingSummary, data_hash: str) -> str:
    """Filled in now if the server was lost, or training ran elsewhere."""
    if not (run_id := tracker.finished(summary.fingerprint)):
        run = TrainingRun(tracker, name, summary.fingerprint, job.parameters(), data_hash, anew=False)
        run.finish(summary.history, summary.parameters)
        run_id = run.run_id
    return run_id


def _measured(scores: list[Score]) -> list[dict[str, Any]]:
    """Without the keys of their statistics, which change with any edit of the code."""
    return [score.model_dump(include={"protocol", "metric", "signature", "value"}) for score in scores]


def log_baseline(tracker: Tracker, baseline: Baseline, scores: dict[str, float], dataset: Dataset) -> str:
    parameters = {**baseline.model_dump(include={"dataset", "split", "n"}), "model": baseline.label}
    fingerprint = hash_values(parameters, dataset.data_hash, _measured(baseline.scores))
    if run_id := tracker.finished(fingerprint):
        return run_id
    tags = {"stage": "baseline", "kind": baseline.kind, "data_hash": dataset.data_hash}
    same_data = f"tags.data_hash = '{dataset.data_hash}' and params.dataset = '{baseline.dataset}'"
    take_over(tracker, baseline.name, fingerprint, parameters, same_data, scores)
    with tracker.ending(tracker.start(baseline.name, fingerprint, parameters, tags)) as run_id:
        tracker.log_once(run_id, 0, scores)
    return run_id


def log_trial(
    tracker: Tracker,
    about: Mapping[str, Any],
    point: GridPoint,
    validation: Validation,
    training_run_id: str,
    dataset: Dataset,
) -> str:
    """One seed of a grid's point, on validation data."""
    parameters = {**about, "split": "valid", "n": validation.n, "grid": point.settings}
    parameters |= point.model_dump(include={"sampler", "steps", "k"})
    scores = validation.scores | {"repeat_rate": validation.repeat_rate}
    fingerprint = hash_values(parameters, training_run_id, scores)
    if run_id := tracker.finished(fingerprint):
        return run_id
    tags = {"stage": "trial", "data_hash": dataset.data_hash, **tracker.link_to_training(training_run_id)}
    name = f"validate {about['model']}+{point.name}+seed={about['seed']}"
    with tracker.ending(tracker.start(name, fingerprint, parameters, tags)) as run_id:
        tracker.log_once(run_id, 0, scores)
    return run_id


def log_result(
    tracker: Tracker,
    result: Result,
    scores: dict[str, float],
    decoding: Mapping[str, Any],
    model: TrainedModel,
    dataset: Dataset,
) -> str:
    parameters = {
        **result.model_dump(include={"dataset", "split", "model", "sampler", "steps", "k", "n"}),
        **model.model_dump(include={"family", "anchor", "seed", "network", "training"}),
        **model.model_dump(include={"noise_schedule", "timestep_function"}),
        "recipe": model.options,
        **({"checkpoint": {"name": model.checkpoint}} if model.checkpoint else {}),
        **({"teacher": model.teacher.model} if model.teacher else {}),
        "decoding": decoding,
        "mbr_utility": dataset.mbr_utility,
        "synthetic": dataset.synthetic,
    }
    fingerprint = hash_values(parameters, model.run_id, _measured(result.scores))
    if run_id := tracker.finished(fingerprint):
        return run_id
    tags = {
        "stage": "score",
        "kind": ", ".join(result.kinds),
        "data_hash": dataset.data_hash,
        **tracker.link_to_training(model.run_id),
        **provenance_tags(result.provenance, "decoding/"),
        **{f"signature/{row.protocol}": row.signature for row in result.scores},
    }
    costs = result.model_dump(
        include={"seconds", "nfe", "length_ratio", "empty_rate", "repeat_rate"}, exclude_none=True
    )
    take_over(
        tracker, result.name, fingerprint, parameters, f"tags.training_run_id = '{model.run_id}'", scores
    )
    with tracker.ending(tracker.start(result.name, fingerprint, parameters, tags)) as run_id:
        tracker.log_once(run_id, 0, scores | costs)
        tracker.log_samples(run_id, [sample.model_dump() for sample in result.samples])
    return run_id
