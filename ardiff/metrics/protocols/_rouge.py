"""What the ROUGE protocols share."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ardiff.metrics.measure import Measure, Scores
from ardiff.metrics.protocol import References, ScoringProtocol
from ardiff.metrics.rouge import f_scores, signature
from ardiff.metrics.rouge_words import Stemmer
from ardiff.metrics.summaries import lack_separators, sentences, with_separators, without_repeats


class MeanRouge(ScoringProtocol):
    """The mean F1 over sources. Each metric takes the reference that suits it best."""

    validation: ClassVar[str] = "rouge"
    reads_sources: ClassVar[bool] = False
    blind_to: ClassVar[tuple[str, ...]] = ("sentence-marks", "apostrophes", "tokenisation")
    summary_level: ClassVar[bool] = False  # ROUGE-L matches sentence by sentence, in any order

    stemmer: Stemmer = "rouge-score"
    drop_repeats: bool = False  # GLGE's dropping of short and repeated output sentences

    def stemmer_in_use(self) -> Stemmer:
        return self.stemmer

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        stemmer = self.stemmer_in_use()
        unmarked = self._unmarked(outputs, [text for texts in references for text in texts])
        if "outputs" in unmarked:
            outputs = list(map(with_separators, outputs))
        if "references" in unmarked:
            references = [tuple(map(with_separators, texts)) for texts in references]
        if self.drop_repeats:
            outputs = [without_repeats(output) for output in outputs]
        best = [
            np.max([f_scores(output, text, stemmer, self.summary_level) for text in texts], axis=0)
            for output, texts in zip(outputs, references, strict=True)
        ]
        measures = dict(
            zip(("rouge1", "rouge2", "rougeL"), map(Measure.mean_of, np.array(best).T), strict=True)
        )
        signed = (
            f"{signature(stemmer, self.summary_level)}|drop-repeats:{'yes' if self.drop_repeats else 'no'}"
        )
        return Scores(signed + "|sentences:by-punctuation" * bool(unmarked), measures)

    def as_counted(self, text: str) -> str:
        return " ".join(sentences(text))

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        found = super().cautions(outputs, references)
        if unmarked := self._unmarked(outputs, references):
            found.append(
                f"no sentence separator was found in the {' or the '.join(unmarked)}, so they were split at "
                "their full stops. To decide this yourself, put <S_SEP> between the sentences."
            )
        return found

    def _unmarked(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        """The sides whose sentences matter to the score, but are not marked."""
        sides = {"outputs": outputs} if self.summary_level or self.drop_repeats else {}
        sides |= {"references": references} if self.summary_level else {}
        return [side for side, texts in sides.items() if lack_separators(texts)]
