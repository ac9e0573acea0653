"""The paper's Table 4, as SeqDiffuSeq scores: both sides are Moses-tokenised, then detokenised."""

from collections.abc import Sequence
from typing import ClassVar

from ardiff.metrics.protocols._moses import DetokenisedBleu
from ardiff.metrics.tokenised import Form


class IwsltSeqDiffuSeq(DetokenisedBleu):
    tokenises_first: ClassVar[bool] = True

    def tokenizer(self) -> str:
        return "13a"

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        found = super().cautions(outputs, references)
        if {Form.of(outputs).escaped, Form.of(references).escaped} == {True, False}:
            found.append(
                "only one side writes &apos; and the like, which this protocol counts as words. "
                "Use iwslt-dinoiser or bleu, which undo them."
            )
        return found
