"""What MLflow runs to load or serve a logged model. Logged models name this module, so it must stay."""

from collections.abc import Mapping
from typing import Any

import ardiff

SOURCE = "source"


class Served:
    def __init__(self, folder: str) -> None:
        # MLflow runs a logged model's code in any case, so whoever loads one has trusted it.
        self._generator = ardiff.load(folder, trust_code=True)

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[str]:
        """MLflow passes None for each setting that was not given. Like 0 steps, it means "as scored"."""
        given = (params or {}).items()
        settings = {key: value for key, value in given if value is not None and (key, value) != ("steps", 0)}
        # MLflow turns {"source": [a, b]} into one row that holds the list.
        sources = model_input[SOURCE].explode()
        return self._generator.generate(sources.where(sources.notna(), "").tolist(), **settings)


def _load_pyfunc(folder: str) -> Served:
    return Served(folder)
