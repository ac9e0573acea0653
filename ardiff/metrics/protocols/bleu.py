"""BLEU and chrF with sacreBLEU's defaults."""

from collections.abc import Sequence

from ardiff.metrics.language import Language, bleu_tokenizer
from ardiff.metrics.measure import Measure, Scores
from ardiff.metrics.protocol import References
from ardiff.metrics.protocols._bleu import BleuProtocol
from ardiff.metrics.translation import bleu_signature, bleu_statistics, chrf_signature, chrf_statistics
from ardiff.reading.text_traits import UNSPACED_LANGUAGES, is_segmented, unspaced_language


class Bleu(BleuProtocol):
    language: Language = "en"

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        tokenizer = self._tokenizer([text for texts in references for text in texts])
        measures = {
            "bleu": Measure("bleu", bleu_statistics(outputs, references, tokenizer, self.lowercase)),
            "chrf": Measure("chrf", chrf_statistics(outputs, references, self.lowercase)),
        }
        bleu = bleu_signature(references, tokenizer, self.lowercase)
        return Scores(f"{bleu} {chrf_signature(references, self.lowercase)}", measures)

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        found = super().cautions(outputs, references)
        if bleu_tokenizer(self.language) == "char" and not unspaced_language(references):
            found.append(
                f"BLEU counts characters, as the language is '{self.language}', but the references are in "
                "another script. Give the outputs' language, not the sources'."
            )
        return found

    def script_cautions(self, script: str, references: Sequence[str]) -> list[str]:
        tokenizer = self._tokenizer(references)
        remedy = f"set the language: --lang {script}, or language: {script} in scoring."
        if self.language not in UNSPACED_LANGUAGES and tokenizer == "13a":
            return [f"BLEU counts the words that the references' spaces mark. To count characters, {remedy}"]
        if self.language not in UNSPACED_LANGUAGES:
            return [
                f"the references look like '{script}', not '{self.language}', so BLEU uses the tokenizer "
                f"{tokenizer}. To confirm this, {remedy}"
            ]
        if tokenizer == "zh" and script != "zh":
            return [f"the references look like '{script}', but are split as Chinese. To mend this, {remedy}"]
        return []

    def _tokenizer(self, references: Sequence[str]) -> str:
        """The script overrules a language that has spaces, as 13a would take each sentence for one word."""
        if self.language in UNSPACED_LANGUAGES:
            return bleu_tokenizer(self.language)
        script = unspaced_language(references)
        return bleu_tokenizer(script) if script and not is_segmented(references) else "13a"
