"""What identifies one training and one decoding: their settings, data and code."""

from pathlib import Path
from typing import NamedTuple

from ardiff.core.commit import MANIFEST
from ardiff.core.files import hash_files, hash_values, model_files, read_json
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.workspace import (
    DATA,
    MODELS,
    PLAN,
    best_point,
    hash_pairs,
    planned,
    read_plan,
    scored_splits,
    work_folder,
)
from ardiff.results.grids import Grid


class Training(NamedTuple):
    data_hash: str
    fingerprint: str
    checkpoints: Path


def training_of(name: str) -> Training:
    job = read_json(PLAN / f"train/{name}.json")
    if "grid" in job:  # the model is a copy of a trial
        return training_of(Grid.model_validate(job["grid"]).trial(best_point(name), job["seed"]))
    data_hash = hash_pairs(name, job["dataset"], job["teacher"])
    if job.get("start") and not job["teacher"]:  # it makes its own pairs
        data_hash = hash_values(data_hash, hash_files(DATA / job["dataset"] / "train.jsonl"))
    (fingerprint,) = fingerprints_under([name], name, data_hash)
    return Training(data_hash, fingerprint, checkpoints_of(name, fingerprint))


def fingerprints_under(names: list[str], model: str, data_hash: str) -> list[str]:
    """Those that a model's training would have under each of these names."""
    job, code = read_json(PLAN / f"train/{model}.json"), read_plan(CodeList, f"code/train/{model}").digest
    # A training that an upgrade has kept goes by its old fingerprint.
    kept = read_json(MANIFEST).get("kept", {}) if MANIFEST.is_file() else {}
    return [kept.get(own := hash_values(name, job, data_hash, code), own) for name in names]


def checkpoints_of(name: str, fingerprint: str) -> Path:
    return work_folder("train") / f"{name}-{fingerprint}"


def decoding_of(name: str) -> str:
    # Those two keys only make DVC run the stage.
    job = {key: value for key, value in planned(f"decode/{name}").items() if key not in ("repeats", "digest")}
    splits = scored_splits(job["dataset"])
    return hash_values(
        job,
        hash_files(*model_files(MODELS / name), *splits),
        read_plan(CodeList, f"code/decode/{name}").digest,
    )
