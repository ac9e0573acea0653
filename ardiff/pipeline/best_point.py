"""The train stage of a model with a grid: it picks the best point, and takes a copy of that point's trial."""

import shutil

from ardiff.core.files import atomic, model_files, read_json, write_json
from ardiff.decoding.scored import FILE as SCORED
from ardiff.decoding.scored import IN_PLAN
from ardiff.pipeline.own_files import clear_training
from ardiff.pipeline.stage_list import finish
from ardiff.pipeline.workspace import MODELS, PLAN, TRAINING, TRIALS, planned
from ardiff.results.grids import Grid, GridPoint, Validation
from ardiff.training.history import TrainingSummary


def _validated(point: GridPoint) -> GridPoint:
    found = (read_json(TRIALS / trial.model / "scores.json")[point.name] for trial in point.trials)
    return point.model_copy(update={"validations": list(map(Validation.model_validate, found))})


def take_best(name: str) -> bool:
    """False if the model has no grid."""
    job = read_json(path := PLAN / f"train/{name}.json")
    if "grid" not in job:
        return False
    grid = Grid.parse(job["grid"], path)
    # dvc.yaml gives every model the same dependencies, so DVC does not know that the trials come first.
    finish(grid.models())
    points = list(map(_validated, grid.points))
    best = max(points, key=lambda point: point.quality)  # the first of equals
    trial = grid.trial(best.name, job["seed"])
    clear_training(name)
    for file in {MODELS / trial / "settings.json", *model_files(MODELS / trial)}:
        with atomic(MODELS / name / file.relative_to(MODELS / trial)) as copy:
            shutil.copyfile(file, copy)
    grid = grid.model_copy(update={"points": points, "best": best.name, "digest": job["digest"]})
    TrainingSummary.read(TRAINING / trial).model_copy(update={"grid": grid}).write(TRAINING / name)
    write_json(MODELS / name / SCORED, planned(f"{IN_PLAN}/{name}"))
    print(f"the best point of the grid is {best.name}, so {name} is {trial}")
    return True
