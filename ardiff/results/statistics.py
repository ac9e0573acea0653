"""`statistics.npz`: for each score, the rows that it was summed from."""

import io
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ardiff.core.errors import UserError
from ardiff.core.files import write_bytes
from ardiff.results.scores import Results


def write_arrays(path: Path, arrays: dict[str, NDArray[np.generic]]) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_bytes(path, content.getvalue())


def read_statistics(scores_folder: Path, run: Results) -> dict[str, NDArray[np.float64]]:
    path = scores_folder / "statistics.npz"
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return {key: archive[key] for key in run.statistics()}
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is missing, damaged or from another run ({error}). Run the score stage again."
        ) from None
