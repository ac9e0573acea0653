"""How natural the outputs are to a causal language model: their log-likelihood per token, in nats."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import regex

from ardiff.metrics.judging import Item
from ardiff.metrics.measure import OF_REFERENCES, Measure, Scores
from ardiff.metrics.protocol import References
from ardiff.metrics.protocols._pretrained import PretrainedProtocol, networks
from ardiff.reading.text_traits import spaced_out

_WORD = regex.compile(r"\w+(?:['’]\w+)*")


@lru_cache(maxsize=1)
def _language_model(*settings: str) -> Any:
    return networks().LanguageModel(*settings)


def _repeats(text: str) -> tuple[int, int]:
    """The words that came earlier in the text, and all its words. This shows loops as well as stutters."""
    words = _WORD.findall(spaced_out(text).lower())
    return len(words) - len(set(words)), len(words)


class Fluency(PretrainedProtocol):
    needs_references: ClassVar[bool] = False
    reads_plain_text: ClassVar[bool] = True
    blind_to: ClassVar[tuple[str, ...]] = ("apostrophes",)
    english_model: ClassVar[str] = "openai-community/gpt2"
    other_model: ClassVar[str] = "a causal language model of that language"

    def check_model(self) -> None:
        networks().causal_config(self.model_name, self.commit)

    def judge(self, items: Sequence[Item], device: str) -> list[list[float]]:
        model = _language_model(self.model_name, self.commit, device)
        return model.log_likelihoods([text for (text,) in items])

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        self.refuse_other_languages([text for texts in references for text in texts] or outputs)
        measures = self._measures([(output,) for output in outputs])
        if any(references):
            measures |= {OF_REFERENCES + name: each for name, each in self._measures(references).items()}
        return Scores(self.signature("unit:nats-per-token"), measures)

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        empty = (
            "some outputs are empty. For fluency, each counts as random tokens, of the others' mean number."
        )
        return super().cautions(outputs, references) + [empty] * (not all(map(str.strip, outputs)))

    def _measures(self, groups: References) -> dict[str, Measure]:
        """The texts of one source share its weight, so references weigh as outputs do."""
        texts = [text for group in groups for text in group]
        likelihoods = self.rows([(text,) for text in texts])
        written = np.array([bool(text.strip()) for text in texts])
        if written.any():  # as a single token, an empty output would cost less than a poor one
            likelihoods[~written] *= likelihoods[written, 1].mean()
        rows = np.column_stack([likelihoods / [100, 1], list(map(_repeats, texts))])  # a mean is shown × 100
        sizes = np.array([len(group) for group in groups])
        means = np.add.reduceat(rows, sizes.cumsum() - sizes) / sizes[:, None]
        return {"fluency": Measure("mean", means[:, :2]), "repeated_words": Measure("mean", means[:, 2:])}
