"""What a piece of work was done with: ardiff's code, the libraries and the machine."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata

from ardiff import __version__
from ardiff.core.commit import running_code
from ardiff.core.files import hash_values
from ardiff.core.settings import Settings

_LIBRARIES = ("torch", "numpy", "tokenizers", "transformers")  # a scorer's version is in its signature


class Provenance(Settings):
    """All blank for the work of a release that recorded none."""

    version: str = ""
    commit: str | None = None  # ardiff's, and never that of the experiment's own repository
    edited: bool = False  # since that commit
    code: str = ""  # a digest of its files, which tells one edit from another
    libraries: dict[str, str] = {}
    hardware: str = ""  # the processor and its threads, or the card; and a training's precision, if not fp32

    @property
    def label(self) -> str:
        if not self.version:
            return "an earlier release of ardiff"
        commit = f"commit {self.commit}" if self.commit else "unknown commit"
        return f"ardiff {self.version}, {commit}" + f", edited ({self.code[:8]})" * self.edited


@cache
def here(hardware: str = "") -> Provenance:
    """Of this process."""
    code, libraries = running_code(), {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    return Provenance(
        version=__version__,
        commit=code["commit"],
        edited=code["edited"],
        code=hash_values(code["files"]),
        libraries=libraries,
        hardware=hardware,
    )
