"""What the two IWSLT14 protocols share: BLEU after Moses's detokeniser."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any, ClassVar

from ardiff.metrics.language import Language
from ardiff.metrics.measure import Measure, Scores
from ardiff.metrics.protocol import References
from ardiff.metrics.protocols._bleu import BleuProtocol
from ardiff.metrics.tokenised import moses_detokenizer
from ardiff.metrics.translation import bleu_signature, bleu_statistics


class DetokenisedBleu(BleuProtocol):
    blind_to: ClassVar[tuple[str, ...]] = ("tokenisation", "escapes")
    tokenises_first: ClassVar[bool]  # by Moses; otherwise the text is only split at spaces

    language: Language = "en"

    @abstractmethod
    def tokenizer(self) -> str:
        """The name of sacreBLEU's tokenizer."""

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        def joined(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(_detokenize(text, self.language, self.tokenises_first) for text in texts)

        rows = bleu_statistics(
            joined(outputs), list(map(joined, references)), self.tokenizer(), self.lowercase
        )
        bleu = bleu_signature(references, self.tokenizer(), self.lowercase)
        return Scores(
            f"{bleu} sacremoses:{version('sacremoses')}|lang:{self.language}", {"bleu": Measure("bleu", rows)}
        )


@lru_cache(maxsize=2**16)
def _detokenize(text: str, language: str, tokenise_first: bool) -> str:
    tokens = _tokenizer(language).tokenize(text) if tokenise_first else text.split()
    return moses_detokenizer(language).detokenize(tokens)


@cache
def _tokenizer(language: str) -> Any:
    from sacremoses import MosesTokenizer  # slow to load, and checking settings needs none

    return MosesTokenizer(lang=language)
