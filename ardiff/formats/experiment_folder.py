"""An experiment folder's copy of the code, and its manifest `ardiff/as-copied.json`.

2. Adds the copy's `commit`, whether it was `edited` by then, and the trainings that an upgrade has `kept`.
1. The copy had the layout that `moved_files.json` maps to today's.

The first release wrote no manifest.
"""

from pathlib import Path

from ardiff.core.files import read_json

FORMAT = 2


def moved_files(manifest_format: int) -> dict[str, str]:
    """Where each file of such a copy lies today, if it has moved."""
    return read_json(Path(__file__).with_name("moved_files.json")) if manifest_format == 1 else {}


def stages_package(manifest_format: int) -> str:
    """The package of such a copy that holds what its stages share."""
    return "ardiff.experiment" if manifest_format == 1 else "ardiff.pipeline"
