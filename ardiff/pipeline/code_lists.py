"""Code lists: for each job, the files that it imports and their hashes. DVC watches these."""

from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Self

from ardiff.core.code import files_reached, hash_code, locate
from ardiff.core.errors import UserError
from ardiff.core.files import hash_values
from ardiff.core.settings import Settings
from ardiff.pipeline.workspace import read_plan

_LEFT_OUT = ("ardiff.tracking", "ardiff.pipeline.slurm")  # they change no output, and no packed job uses them
# These place, stop and label the work, and never decide what it makes. `ardiff pack` needs them listed.
_WITHOUT_EFFECT = (
    "ardiff/core/commit.py",
    "ardiff/core/errors.py",
    "ardiff/core/interrupts.py",
    "ardiff/pipeline/launch.py",
    "ardiff/pipeline/runtime.py",
    "ardiff/pipeline/stage_list.py",
    "ardiff/results/provenance.py",
)


def _hash(name: str, path: Path) -> str:
    return "" if name in _WITHOUT_EFFECT else hash_code(path)


class CodeList(Settings):
    """`out/plan/code/<job>.json`"""

    files: dict[str, str]
    libraries: dict[str, str]  # the versions of those that decide a score

    @classmethod
    def of(cls, stage: str, parts: Iterable[str] = (), libraries: Iterable[str] = ()) -> Self:
        """`parts` are the modules that the stage will look up by name."""
        files = files_reached([f"stages.{stage}", *parts], Path(), _LEFT_OUT)
        return cls(
            files={name: _hash(name, path) for name, path in files.items()},
            libraries={name: metadata.version(name) for name in libraries},
        )

    def changes_since(self, earlier: "CodeList") -> list[str]:
        """The files and libraries that differ."""
        now, then = self.files | self.libraries, earlier.files | earlier.libraries
        return [name for name in now | then if now.get(name) != then.get(name)]

    @property
    def digest(self) -> str:
        return hash_values(self.model_dump())


def current_code(job: str) -> str:
    """The digest of a job's code, which keys its resume state and caches. A stale list is refused."""
    listed = read_plan(CodeList, f"code/{job}")
    for name, digest in listed.files.items():
        if not (path := locate(name, Path())).is_file() or _hash(name, path) != digest:
            raise UserError(f"{name} has changed since the plan was made. Run `dvc repro plan` first.")
    for name, version in listed.libraries.items():
        if metadata.version(name) != version:
            raise UserError(
                f"the plan was made with {name} {version}, but {metadata.version(name)} is installed. "
                "Run `dvc repro --force plan` first."
            )
    return listed.digest
