"""What the protocols that report BLEU share."""

from collections.abc import Sequence
from typing import ClassVar

from ardiff.metrics.protocol import ScoringProtocol
from ardiff.reading.text_traits import too_short_for_bleu, unspaced_language


class BleuProtocol(ScoringProtocol):
    reads_sources: ClassVar[bool] = False
    blind_to: ClassVar[tuple[str, ...]] = ()

    lowercase: bool = False

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        found = super().cautions(outputs, references)
        if too_short_for_bleu(references):
            found.append(
                "hardly any reference has 4 tokens, so BLEU is 0 or near it even for perfect outputs. "
                "Go by chrF, which the bleu protocol gives too."
            )
        if script := unspaced_language(references):
            found += self.script_cautions(script, references)
        return found

    def script_cautions(self, script: str, references: Sequence[str]) -> list[str]:
        """For references in a script without spaces, which is likely the language `script`."""
        return [
            "this protocol splits words at spaces, but the references' script has none. Use bleu instead."
        ]
