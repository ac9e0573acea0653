"""Recognising the runs that another release logged, whose fingerprints were made in another way."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ardiff import __version__
from ardiff.tracking.tracker import FINGERPRINTED_BY, Tracker, flatten

if TYPE_CHECKING:
    from mlflow.entities import Run


def take_over(
    tracker: Tracker,
    name: str,
    fingerprint: str,
    parameters: Mapping[str, Any],
    condition: str,
    scores: Mapping[str, float] | None = None,
) -> None:
    """Give the fingerprint to such a run of this name, so that `Tracker.start` takes it up again.

    It must meet the search `condition`, and agree in the parameters or in the scores that both releases log.
    """
    scores = scores or {}
    texts = {param.key: param.value for param in flatten(parameters)}

    def agreement(run: "Run") -> tuple[bool, bool]:
        theirs, both = run.data, scores.keys() & run.data.metrics.keys()
        # A setting that is unset is not logged, and one of decoding would explain other scores.
        keys = texts.keys() & theirs.params.keys()
        keys |= {key for key in texts | theirs.params if scores and key.startswith("decoding.")}
        return (
            bool(both) and all(scores[key] == theirs.metrics[key] for key in both),
            all(texts.get(key) == theirs.params.get(key) for key in keys),
        )

    runs = [run for run in tracker.search(condition) if run.info.run_name == name]
    # Once this release has logged such a run, the others are history.
    if any(run.data.tags.get(FINGERPRINTED_BY) == __version__ for run in runs):
        return
    if (runs := [run for run in runs if any(agreement(run))]) and not tracker.find(fingerprint):
        run_id = max(runs, key=agreement).info.run_id  # the newest of the best
        tracker.client.update_run(run_id, "RUNNING")
        tracker.client.set_tag(run_id, "fingerprint", fingerprint)
        tracker.client.set_tag(run_id, FINGERPRINTED_BY, __version__)
