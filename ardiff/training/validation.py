"""Decoding validation sources during training: a falling loss says little about the text."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from statistics import fmean

from sacrebleu.metrics import BLEU, CHRF

from ardiff.decoding.candidates import CandidateMaker
from ardiff.models.model import Model
from ardiff.models.sampler import usual_request
from ardiff.nn.graphs import cuda_graphs
from ardiff.reading.examples import Example
from ardiff.tokens.tokenizer import SENTENCE_SEPARATOR, Tokenizer

_SAMPLES = 5
Scorer = Callable[[list[str], list[list[str]]], Iterable[float]]  # of outputs and their references


def _unmarked(texts: Sequence[str]) -> list[str]:
    """BLEU would count each separator of a summary's sentences as five matching words."""
    return [re.sub(SENTENCE_SEPARATOR, " ", text, flags=re.IGNORECASE) for text in texts]


class Validator:
    def __init__(
        self,
        examples: Sequence[Example],
        tokenizer: Tokenizer,
        steps: int,
        words: str = "13a",
        rouge: Scorer | None = None,
    ) -> None:
        """`words` is sacreBLEU's tokenizer for the targets' language."""
        self.examples, self.tokenizer, self.steps, self.rouge = examples, tokenizer, steps, rouge
        references = list(zip_longest(*(_unmarked(example.references) for example in examples)))
        self.bleu = BLEU(lowercase=True, force=True, tokenize=words, references=references)
        self.chrf = CHRF(lowercase=True, references=references)

    def __call__(self, model: Model) -> tuple[dict[str, float], list[dict[str, str]]]:
        """Scores of one candidate per source, and a few samples."""
        request = usual_request(model.blueprint, self.steps)
        with cuda_graphs(False):  # they would be used for a moment, and take memory from training
            maker = CandidateMaker(model, self.tokenizer, request)
            pools = maker.pools([example.source for example in self.examples], range(1))
        outputs = [pool[0] for pool in pools]
        shown = zip(self.examples[:_SAMPLES], outputs, strict=False)
        return self.score(outputs), [
            {"source": e.source, "reference": e.references[0], "output": text} for e, text in shown
        ]

    def score(self, outputs: list[str]) -> dict[str, float]:
        scores = {
            "valid_bleu": self.bleu.corpus_score(_unmarked(outputs), None).score,
            "valid_chrf": self.chrf.corpus_score(_unmarked(outputs), None).score,
            "valid_empty_rate": 100 * outputs.count("") / len(outputs),
        }
        if self.rouge:
            scores["valid_rouge"] = fmean(
                self.rouge(outputs, [example.references for example in self.examples])
            )
        return scores
