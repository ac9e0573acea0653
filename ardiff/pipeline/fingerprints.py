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
    hash_pairs,
    read_plan,
    scored_splits,
    work_folder,
)


class Training(NamedTuple):
    data_hash: str
    fingerprint: str
    checkpoints: Path


def training_of(name: str) -> Training:
    job = read_json(PLAN / f"train/{name}.json")
    data_hash = hash_pairs(name, job["dataset"], job["teacher"])
    if job.get("start") and not job["teacher"]:  # it makes its own pairs
        data_hash = hash_values(data_hash, hash_files(DATA / job["dataset"] / "train.jsonl"))
    fingerprint = hash_values(name, job, data_hash, read_plan(CodeList, f"code/train/{name}").digest)
    if MANIFEST.is_file():  # a training that an upgrade has kept goes by its old fingerprint
        fingerprint = read_json(MANIFEST).get("kept", {}).get(fingerprint, fingerprint)
    return Training(data_hash, fingerprint, checkpoints_of(name, fingerprint))


def checkpoints_of(name: str, fingerprint: str) -> Path:
    return work_folder("train") / f"{name}-{fingerprint}"


def decoding_of(name: str) -> str:
    job = read_json(PLAN / f"decode/{name}.json")
    splits = scored_splits(job["dataset"])
    return hash_values(
        job,
        hash_files(*model_files(MODELS / name), *splits),
        read_plan(CodeList, f"code/decode/{name}").digest,
    )
