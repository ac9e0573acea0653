"""The user's files that params.yaml names: where they may lie, and how DVC notices a change in them."""

import os
from collections.abc import Iterator
from pathlib import Path

from ardiff.pipeline.checks import input_files, refuse
from ardiff.pipeline.ignore_files import keep_links_out_of_git
from ardiff.pipeline.params import Params
from ardiff.pipeline.report_job import published_files
from ardiff.pipeline.variants import origin
from ardiff.pipeline.workspace import (
    DATA,
    DISTILLED,
    INPUTS,
    LINKS,
    MODELS,
    OUTPUTS,
    PLAN,
    POOLS,
    SCORES,
    TOKENS,
    TRAINING,
    TRIALS,
    preview_folder,
)


def named_inputs(params: Params) -> Iterator[tuple[str, Path]]:
    """Each path with its key."""
    yield from (("published", file) for file in published_files(params.published))
    for name, dataset in params.datasets.items():
        for split in ("train", "valid", "test", *dataset.corpus.further_splits):
            key = f"datasets.{name}.corpus.{split.replace('test-', 'tests.', 1)}"
            yield from ((key, path) for path in dataset.corpus.paths(split))
        for system, given in dataset.outside.items():
            files = [given] if isinstance(given, str) else given.values()
            yield from ((f"datasets.{name}.outside.{system}", Path(file)) for file in files)
        for protocol in dataset.scoring.protocols:
            if os.path.isdir(model := str(protocol.settings.get("model", ""))):  # noqa: PTH112
                yield f"datasets.{name}.scoring: {protocol.name}", Path(model)
    for name, entry in (params.models | params.students).items():
        key = f"{'students' if name in params.students else 'models'}.{origin(name)}"
        for way in ("start", "imported"):
            if folder := getattr(entry, way):
                yield f"{key}.{way}", Path(folder)
        if entry.checkpoint and os.path.isdir(entry.checkpoint.name):  # noqa: PTH112, or else it is on the Hub
            yield f"{key}.checkpoint", Path(entry.checkpoint.name)


def _written(params: Params) -> list[Path]:
    """The folders that this plan's stages write."""
    models = [*params.models, *params.students]
    return [
        *(PLAN, OUTPUTS, SCORES, LINKS, Path("reports", params.preset), preview_folder(params.preset)),
        *(parent / name for parent in (DATA, TOKENS) for name in params.datasets),
        *(parent / name for parent in (MODELS, TRAINING, POOLS, DISTILLED, TRIALS) for name in models),
    ]


def _real(path: Path) -> Path:
    """Unlike `resolve`, this survives a link that leads to itself."""
    return Path(os.path.realpath(path))


def refuse_own_outputs(params: Params) -> None:
    """Such an input could mean the file as it is now, or as the run will leave it."""
    written = {_real(folder): folder for folder in _written(params)}
    for key, path in named_inputs(params):
        if "\0" in str(path):  # no file has such a name, which `hash_inputs` will say
            continue
        places = [_real(place) for place in (path, path.parent, *input_files(path))]
        if folder := next(
            (written[real] for real in written for p in places if p.is_relative_to(real)), None
        ):
            refuse(
                key,
                f"{path} lies in {folder}, which `dvc repro` writes anew. "
                f"Copy it into {INPUTS}/, as in `cp -rL {path} {INPUTS / f'earlier-{path.name}'}`, "
                "and name the copy.",
            )


def link_inputs_elsewhere(params: Params) -> None:
    """DVC watches data/, and the other inputs through links, so dvc.lock holds no path of theirs.

    The links are an output of the plan, and not a dependency. DVC then looks at them only if params.yaml
    has not changed, so a file can be moved and named anew.
    """
    files = (file for _, path in named_inputs(params) for file in input_files(path))
    elsewhere = [
        file for file in dict.fromkeys(files) if not _real(file.parent).is_relative_to(_real(INPUTS))
    ]
    for link in filter(Path.is_symlink, list(LINKS.glob("*"))):
        link.unlink()
    keep_links_out_of_git(Path())
    for number, file in enumerate(elsewhere, 1):
        (LINKS / f"{number}-{file.name[-50:]}").symlink_to(Path("..", file))
