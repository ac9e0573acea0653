"""The paper's Table 5, as DINOISER scores: both sides are split at spaces, then Moses-detokenised."""

from typing import ClassVar

from ardiff.metrics.protocols._moses import DetokenisedBleu


class IwsltDinoiser(DetokenisedBleu):
    tokenises_first: ClassVar[bool] = False

    def tokenizer(self) -> str:
        return "13a" if self.language == "en" else "intl"
