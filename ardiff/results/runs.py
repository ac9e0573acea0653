"""`runs.json`: a report's MLflow runs, small enough to commit."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from ardiff.core.files import read_versioned
from ardiff.core.settings import Settings

FORMAT = 1
FILE = "runs.json"
_Word = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


class ExportedRun(Settings):
    id: _Word
    name: str
    parameters: dict[str, str]
    tags: dict[str, str]
    metrics: dict[Annotated[str, Field(pattern=r"^\d{1,15}$")], dict[str, float]]  # by step, then name


class RunExport(Settings):
    format: int = FORMAT
    preset: _Word
    runs: list[ExportedRun]  # the training runs first, as the others refer to them

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_versioned(path, FORMAT), path)
