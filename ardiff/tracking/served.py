"""What MLflow runs to load or serve a logged model. Logged models name this module, so it must stay."""

from collections.abc import Mapping
from typing import Any

import ardiff

SOURCE = "source"
DEFAULTS = {"steps": 0, "k": 1, "seed": 0}  # 0 steps are the model's own default


class Served:
    def __init__(self, folder: str) -> None:
        # MLflow runs a logged model's code in any case, so whoever loads one has trusted it.
        self._generator = ardiff.load(folder, trust_code=True)

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[str]:
        settings = {key: value for key, value in (params or {}).items() if (key, value) != ("steps", 0)}
        # MLflow turns {"source": [a, b]} into one row that holds the list.
        cells = ([cell] if isinstance(cell, str) else cell for cell in model_input[SOURCE])
        return self._generator.generate([source for cell in cells for source in cell], **settings)


def _load_pyfunc(folder: str) -> Served:
    return Served(folder)
