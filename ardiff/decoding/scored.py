"""How a model was scored, which is how it decodes unless told otherwise.

These settings change without a training, so they are no output of that stage. The plan holds them, and puts
a copy in the model's folder, which then travels with the model.
"""

from pathlib import Path
from typing import Any, Self

from ardiff.core.files import read_versioned
from ardiff.core.parts import Choice
from ardiff.core.settings import Settings
from ardiff.models.model import Blueprint
from ardiff.results.grids import BY_POINT, grid_in

FORMAT, FILE, IN_PLAN = 1, "decoding.json", "generate"


class ScoredDecoding(Settings):
    format: int = FORMAT
    family: str
    sampler: str
    steps: int | None = None  # None where the model decides
    k: int = 1
    utility: Choice = Choice(name="bleu")
    settings: dict[str, Any] = {}  # every key of `decoding` that this sampler and family take
    given: dict[str, Any] = {}  # the model's `decoding` as params.yaml has it, for a sampler that is named

    @classmethod
    def of(cls, blueprint: Blueprint, folder: Path | None) -> Self:
        """A model that no experiment has scored takes its family's defaults."""
        family = blueprint.architecture.family.name
        for path in _places(folder.resolve()) if folder else ():
            # The plan may be ahead of the training, and describe another model of this name.
            if (content := _read(path)) and (scored := cls.parse(content, path)).family == family:
                return scored
        return cls(family=family, sampler=blueprint.family.default_sampler)


def _read(path: Path) -> Any:
    content = read_versioned(path, FORMAT) if path.is_file() else {}
    if BY_POINT in content:
        return content[BY_POINT].get(grid_in(path.parents[2] / "training" / path.stem).get("best"))
    return content


def _places(folder: Path) -> list[Path]:
    """`dvc pull` and `dvc checkout` restore the plan, but not the copy."""
    planned = folder.parent.parent / "plan" / IN_PLAN / f"{folder.name}.json"
    return [planned] * (folder.parent.name == "models") + [folder / FILE]
