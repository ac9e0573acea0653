"""BERTScore's F1 (Zhang et al. 2020) with its authors' defaults: no word weights, and no rescaling.

Their package is only the tests' oracle, as it can pin no revision and fails on an empty output.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ardiff.metrics.judging import Item
from ardiff.metrics.measure import Measure, Scores
from ardiff.metrics.protocol import References
from ardiff.metrics.protocols._pretrained import PretrainedProtocol, networks

# Those that the authors found to agree best with people's judgements.
_LAYERS = {
    "FacebookAI/roberta-large": 17,
    "FacebookAI/roberta-base": 10,
    "google-bert/bert-base-multilingual-cased": 9,
    "distilbert/distilbert-base-uncased": 5,
}


@lru_cache(maxsize=1)
def _encoder(*settings: str | int) -> Any:
    return networks().Encoder(*settings)


class BertScore(PretrainedProtocol):
    english_model: ClassVar[str] = "FacebookAI/roberta-large"
    other_model: ClassVar[str] = "one such as google-bert/bert-base-multilingual-cased"

    layer: int | None = Field(default=None, ge=1)  # whose output is compared

    @model_validator(mode="after")
    def _has_a_layer(self) -> Self:
        if not (self.layer or self.model_name in _LAYERS):
            raise ValueError(
                f"the best layer of {self.model_name} is not known. "
                "Give `layer: N` in the protocol's entry, or --set layer=N."
            )
        return self

    @property
    def _layer(self) -> int:
        return self.layer or _LAYERS[self.model_name]

    def check_model(self) -> None:
        networks().encoder_config(self.model_name, self.commit, self._layer)

    def judge(self, items: Sequence[Item], device: str) -> list[list[float]]:
        return _encoder(self.model_name, self.commit, self._layer, device).f_scores(items)

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        """Each output takes the reference that suits it best."""
        pairs = [(output, text) for output, texts in zip(outputs, references, strict=True) for text in texts]
        self.refuse_other_languages([text for _, text in pairs])
        sizes = np.array([len(texts) for texts in references])
        best = np.maximum.reduceat(self.rows(pairs, self._layer)[:, 0], sizes.cumsum() - sizes)
        signature = self.signature(f"layer:{self._layer}", "idf:no", "rescaled:no")
        return Scores(signature, {"bertscore": Measure.mean_of(best)})
