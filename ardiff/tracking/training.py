"""The run of one training."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ardiff.core.errors import warn
from ardiff.tracking.provenance import provenance_tags
from ardiff.tracking.tracker import Tracker, explained_failures
from ardiff.tracking.upgraded import take_over
from ardiff.training.history import History

_SECONDS_BETWEEN_LOGS, _SECONDS_AFTER_FAILURE = 5, 60


class TrainingRun:
    """Mirrors a training history into a run. Once it has started, no failure of MLflow stops the training."""

    def __init__(
        self,
        tracker: Tracker,
        model: str,
        fingerprint: str,
        parameters: Mapping[str, Any],
        data_hash: str,
        anew: bool,
    ) -> None:
        self.tracker = tracker
        with explained_failures():
            name, parameters = f"train {model}", {"model": model, **parameters}
            if not anew:
                take_over(tracker, name, fingerprint, parameters, "attributes.status != 'FINISHED'")
            tags = {"stage": "train", "data_hash": data_hash}
            self.run_id = tracker.start(name, fingerprint, parameters, tags, anew)
            self._logged = max(
                (m.step for m in tracker.client.get_metric_history(self.run_id, "loss")), default=0
            )
        self._due, self._warned, self._tagged = 0.0, False, False

    def update(self, history: History) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LOGS
            with self._tolerating():
                self._send(history)

    def finish(self, history: History, parameters: int) -> None:
        with self._tolerating():
            self._send(history)
            best = {f"best_{key}": value for key, value in history.best().items() if key.startswith("valid")}
            totals = {"training_seconds": history.seconds, "parameters": parameters, **best}
            self.tracker.log_once(self.run_id, history.step, totals)
            self.tracker.end(self.run_id, "FINISHED")

    def _send(self, history: History) -> None:
        if history.step and not self._tagged:  # it may have trained on another host, or with other code
            for key, value in provenance_tags(history.provenance).items():
                self.tracker.client.set_tag(self.run_id, key, value)
            self._tagged = True
        new = {point.step: point.metrics for point in history.points if point.step > self._logged}
        self.tracker.log(self.run_id, new)
        self._logged = max(new, default=self._logged)
        if validated := [step for step in new if "valid_bleu" in new[step]]:
            self.tracker.log_samples(self.run_id, history.samples, f"samples/step-{validated[-1]:07}.txt")

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # each store has its own client library, and its own errors
            self._due = time.monotonic() + _SECONDS_AFTER_FAILURE
            if not self._warned:
                warn(
                    "MLflow cannot be written to. Training goes on, and the run is filled in once it can be."
                )
            self._warned = True
