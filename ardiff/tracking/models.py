"""One of MLflow's logged models for each training run, which follows how the model was last scored.

MLflow finds `runs:/<run id>/model` only among the run's own files, or as a logged model of that very name.
So the files belong to the run, and the logged model, which has the model's name, points at them.
"""

import json
import tempfile
import time
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from ardiff.core.files import hash_files
from ardiff.models.folder import SETTINGS, WEIGHTS
from ardiff.results.scores import Dataset, Result
from ardiff.tracking import model_format, store
from ardiff.tracking.tracker import Tracker, storing_files

# isort: split
# After the tracker, which sets MLflow up.
from mlflow.entities import LoggedModelInput, LoggedModelOutput, Metric
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

ARTIFACT = "model"


class LoggedModel:
    """`scored` is the content of the model's `decoding.json`."""

    def __init__(self, tracker: Tracker, run_id: str, folder: Path, scored: Mapping[str, Any]) -> None:
        self._tracker, self._client, self._folder, self._scored = tracker, tracker.client, folder, scored
        self._run = self._client.get_run(run_id)
        self._location = f"{self._run.info.artifact_uri}/{ARTIFACT}"
        with tempfile.TemporaryDirectory() as scratch:
            model_format.gather(folder, scored, Path(scratch))
            # The settings hold the weights' checksum.
            hashes = {"files_hash": hash_files(Path(scratch)), "weights_hash": hash_files(folder / SETTINGS)}
            self._model = self._find_or_create(hashes["files_hash"])
            if changed := {key for key in hashes if self._model.tags.get(key) != hashes[key]}:
                saved = model_format.save(folder, scored, Path(scratch), run_id, self._model.model_id)
                with storing_files():
                    self._spare_registered_versions(Path(scratch))
                    self._upload(saved, with_weights="weights_hash" in changed)
                self._announce(hashes)

    def _find_or_create(self, files_hash: str) -> Any:
        experiment, run_id, name = self._tracker.experiment_id, self._run.info.run_id, self._folder.name
        for model in self._client.search_logged_models([experiment], f"source_run_id = '{run_id}'"):
            # On a server, its files are those of the versions that were registered from it.
            is_fixed = not self._tracker.database and "mlflow.modelVersions" in model.tags
            if model.name == name and (not is_fixed or model.tags.get("files_hash") == files_hash):
                return model
        return self._client.create_logged_model(experiment, name, run_id, params=self._run.data.params)

    def _spare_registered_versions(self, scratch: Path) -> None:
        """They keep a copy of the files as they were, since a version that is in use must not change."""
        run, database = self._run.info, self._tracker.database
        if database and store.is_registered(database, self._location):
            name = f"registered-{int(time.time())}"
            files = self._client.download_artifacts(run.run_id, ARTIFACT, tempfile.mkdtemp(dir=scratch))
            self._client.log_artifacts(run.run_id, files, name)
            store.move_registered(database, self._location, f"{run.artifact_uri}/{name}")

    def _upload(self, saved: Path, with_weights: bool) -> None:
        client, run_id, model_id = self._client, self._run.info.run_id, self._model.model_id
        weights, data = str(self._folder / WEIGHTS), f"data/{self._folder.name}"
        if "model_uri" in self._run.data.tags:  # code that is left over could run in place of the new
            for location, code in product(
                {self._location, self._model.artifact_location}, ("code", f"{data}/parts")
            ):
                get_artifact_repository(location).delete_artifacts(code)
        client.log_artifacts(run_id, str(saved), ARTIFACT)
        if with_weights:
            client.log_artifact(run_id, weights, f"{ARTIFACT}/{data}")
        if self._tracker.database:
            store.move_logged_model(self._tracker.database, model_id, self._location)
            return
        # A server has no call that does so, and must hold the files twice.
        client.log_model_artifacts(model_id, str(saved))
        if with_weights:
            client.log_model_artifact(model_id, weights, data)

    def _announce(self, hashes: dict[str, str]) -> None:
        run_id, model_id = self._run.info.run_id, self._model.model_id
        outputs = self._run.outputs.model_outputs if self._run.outputs else []
        if model_id not in [output.model_id for output in outputs]:
            self._client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        self._client.set_tag(run_id, "model_uri", f"runs:/{run_id}/{ARTIFACT}")
        self._client.finalize_logged_model(model_id, "READY")
        # Not among the parameters, which cannot change. The hashes come last, as they mark the work as done.
        decoding = {key: self._scored[key] for key in ("sampler", "steps", "k")} | self._scored["settings"]
        self._client.set_logged_model_tags(model_id, {"decoding": json.dumps(decoding), **hashes})

    def add_scores(
        self, result: Result, scores: dict[str, float], decoding: Mapping[str, Any], dataset: Dataset
    ) -> None:
        """If the result was decoded as this model decodes."""
        served = [self._scored[key] for key in ("sampler", "steps", "k", "settings")]
        if not scores or served != [result.sampler, result.steps, result.k, decoding]:
            return
        name, model_id = f"{result.dataset} {result.split}", self._model.model_id
        name += f" ({result.n} sources)" * (result.n != dataset.sizes.get(result.split))
        earlier = sorted(
            (metric for metric in self._model.metrics or () if metric.dataset_name == name),
            key=lambda metric: metric.timestamp,
        )
        shown = {metric.key: (metric.run_id, metric.value) for metric in earlier}
        for key, value in scores.items():
            if shown.get(key) != (result.run_id, value):
                # MLflow shows a model's latest score. Under the run's own time, that gets no second point.
                own = self._client.get_metric_history(result.run_id, key)[-1].timestamp
                when = int(time.time() * 1000) if earlier else own
                metric = Metric(key, value, when, 0, model_id, name, dataset.data_hash)
                self._client.log_batch(result.run_id, [metric])
        if result.run_id not in {metric.run_id for metric in earlier}:
            self._client.log_inputs(result.run_id, models=[LoggedModelInput(model_id)])
