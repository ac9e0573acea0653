"""Checks on params.yaml that name the key at fault."""

import os
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ardiff.core.errors import UserError, suggest
from ardiff.core.files import hash_files, model_files
from ardiff.core.parts import find, names
from ardiff.core.settings import Settings
from ardiff.corpus.settings import CorpusSettings
from ardiff.models.folder import SETTINGS, WEIGHTS
from ardiff.models.model import Model
from ardiff.models.request import GeneralDecoding
from ardiff.models.sampler import Sampler, declared
from ardiff.pipeline.workspace import PARAMS

Section = TypeVar("Section", bound=Settings)


def refuse(key: str, problem: object) -> NoReturn:
    raise UserError(f"{PARAMS}: {key}: {problem}")


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        k: merged(base[k], v)
        for k, v in changes.items()
        if isinstance(v, dict) and isinstance(base.get(k), dict)
    }
    return base | changes | nested


def changed(base: Section, changes: dict[str, Any], *keys: str) -> Section:
    return type(base).parse(merged(base.model_dump(), changes), PARAMS, *keys)


def check_decoding(settings: dict[str, Any], *keys: str) -> None:
    """Each key must belong to some sampler or family, and suit every one that declares it."""
    if not settings:
        return
    owners: list[type[Settings]] = [GeneralDecoding]
    owners += [find(Sampler, name) for name in names(Sampler.kind)]
    owners += [find(Model, name).Decoding for name in names(Model.kind)]
    known = dict.fromkeys(key for owner in owners for key in owner.model_fields)
    for key in settings:
        if key not in known:
            refuse(".".join(keys), f"unknown key '{key}'. {suggest(key, known)}")
    for owner in owners:
        required = {key for key, field in owner.model_fields.items() if field.is_required()}
        if settings.keys() >= required:
            owner.parse(declared(owner, settings), PARAMS, *keys)


def split_named(name: str, corpus: CorpusSettings, key: str) -> str:
    """From a split's name in params.yaml to that of its file."""
    splits = {"valid": "valid", "test": "test"} | dict(zip(corpus.tests, corpus.further_splits, strict=True))
    if name not in splits:
        refuse(key, f"{name!r} is not allowed. {suggest(name, splits)}")
    return splits[name]


def input_files(path: Path) -> list[Path]:
    """The file itself, a model folder's model, or all that is not hidden in another folder."""
    if not os.path.isdir(path):  # noqa: PTH112, as `path.is_dir` fails on a name that is too long
        return [path]
    if (path / SETTINGS).is_file() and (path / WEIGHTS).is_file():
        return [file for file in model_files(path) if file.is_file()]  # loading names a missing one
    shown = (file for file in path.rglob("*") if not any(p[0] == "." for p in file.relative_to(path).parts))
    return sorted(file for file in shown if file.is_file() and file.suffix != ".pyc")


def hash_inputs(paths: list[Path], key: str) -> str:
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110
            refuse(key, f"{path} does not exist. Paths start from the experiment folder.")
    return hash_files(*(file for path in paths for file in input_files(path)))
