"""AR-Diffusion text generation.

The public Python interface is what `__all__` names, and the modules that docs/extending.md lists for a user's
own parts. Every other submodule is internal.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ardiff.core.errors import UserError

if TYPE_CHECKING:
    from os import PathLike

    from ardiff.decoding.generator import Generator

__all__ = ["UserError", "__version__", "load"]
__version__ = "0.4.0"


def load(model_dir: str | PathLike[str], device: str = "auto", *, trust_code: bool = False) -> Generator:
    """Open a model folder, or the ready model "commongen". Its `generate` returns one string per source.

    A model of a user's own family brings Python code, which runs only with `trust_code`.
    """
    from ardiff.decoding.generator import Generator  # deferred: importing torch takes seconds

    return Generator.open(model_dir, device, trust_code)
