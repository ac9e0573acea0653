"""Runs after each decoding, and may report on the finished models. Later stages reuse its work."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ardiff.core.errors import UserError, exit_on_user_error
from ardiff.core.files import exclusively, read_json
from ardiff.core.parts import HERE, users_errors
from ardiff.pipeline.earlier_trainings import note_trainings
from ardiff.pipeline.fingerprints import decoding_of, training_of
from ardiff.pipeline.own_files import replace_report
from ardiff.pipeline.stage_list import finish_new_repeats
from ardiff.pipeline.workspace import (
    PLAN,
    POOLS,
    TRAINING,
    preview_folder,
    read_context,
    read_plan,
    work_folder,
)
from ardiff.training.history import TrainingSummary


def _is_finished(name: str) -> bool:
    """Outputs of earlier settings may still lie about."""
    with suppress(FileNotFoundError, UserError):
        trained = TrainingSummary.read(TRAINING / name).fingerprint == training_of(name).fingerprint
        return trained and read_json(POOLS / name / "index.json").get("fingerprint") == decoding_of(name)
    return False


def preview() -> None:
    if not PLAN.is_dir():
        raise UserError("this folder has no plan yet. Run `dvc repro plan` in an experiment folder.")
    # Deferred, since DVC runs this stage after every decoding, mostly to find that it is not wanted.
    from ardiff.pipeline.scoring_jobs import RerankJob, ScoreJob
    from ardiff.reporting.report import write_report
    from ardiff.tracking.tracker import explained_failures
    from stages.rerank import write_winners
    from stages.score import write_scores

    job = read_plan(ScoreJob, "score")
    finished = {name for name in job.models if _is_finished(name)}
    finished -= {name for name in finished if job.models[name].repeats not in (None, *finished)}
    ready = {None, *finished}
    if not (cells := [cell for cell in job.cells if {cell.model, cell.reranker} <= ready]):
        print("No model is finished yet.")
        return
    jobs = {name: read_json(PLAN / f"train/{name}.json") for name in finished}
    shown = finished | {each["teacher"] for each in jobs.values()}
    datasets = {each["dataset"] for each in jobs.values()}
    so_far = {
        "cells": cells,
        "models": {name: facts for name, facts in job.models.items() if name in shown},
        "corpora": {name: corpus for name, corpus in job.corpora.items() if name in datasets},
    }
    scratch, folder = work_folder("preview"), preview_folder(job.preset)
    selections = [
        each for each in read_plan(RerankJob, "rerank").selections if {each.model, each.reranker} <= ready
    ]
    with explained_failures(), users_errors(HERE):
        write_winners(selections, scratch / "outputs")
        write_scores(job.model_copy(update=so_far), scratch / "outputs", scratch / "scores")
    with tempfile.TemporaryDirectory() as written:
        write_report(scratch / "scores", Path(written), scratch / "outputs")
        replace_report(folder, Path(written))
    print(f"{len(finished)} of {len(job.models)} models are scored so far: {folder / 'index.html'}")


if __name__ == "__main__":
    with exit_on_user_error():
        finish_new_repeats()
        note_trainings()
        if "--now" in sys.argv or read_context().runtime.preview:
            with exclusively(work_folder("preview")):  # two decodings may end together
                preview()
