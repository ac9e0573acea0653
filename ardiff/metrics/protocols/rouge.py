"""ROUGE-1, 2 and L in any language. Only English is stemmed."""

from typing import ClassVar

from ardiff.metrics.language import Language
from ardiff.metrics.protocols._rouge import MeanRouge
from ardiff.metrics.rouge_words import Stemmer


class Rouge(MeanRouge):
    blind_to: ClassVar[tuple[str, ...]] = ("sentence-marks", "apostrophes")

    language: Language = "en"

    def stemmer_in_use(self) -> Stemmer:
        return self.stemmer if self.language == "en" else "none"
