"""sacreBLEU's sentence BLEU: 13a tokens, with one added to the orders above the first.

In a script without spaces, each character is a token.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from ardiff.mbr.matches import Matches
from ardiff.mbr.ngram_utility import NgramUtility
from ardiff.metrics.measure import brevity_penalty, ratio
from ardiff.metrics.ngrams import Tokens, WordEncoder
from ardiff.reading.text_traits import spaced_out

_tokenize = Tokenizer13a()


class Bleu(NgramUtility):
    orders: ClassVar[int] = 4

    @cached_property
    def _encoder(self) -> WordEncoder:
        return WordEncoder(_split_word)

    def encode(self, candidates: Sequence[str]) -> Tokens:
        # Joining a word hyphenated over two lines is the one rule of 13a that looks past white space.
        return self._encoder.encode([text.rstrip().replace("-\n", "").split() for text in candidates])

    def rows(self, matches: list[Matches], block: slice) -> np.ndarray:
        lengths = matches[0].ngrams
        precisions = matches[0].rows(block) * ratio(np.ones(1), lengths[block, None])
        totals = np.ones(len(precisions))
        for order in matches[1:]:
            precisions *= order.rows(block) + 1
            totals *= order.ngrams[block] + 1
        precisions /= totals[:, None]
        return fourth_root(precisions) * brevity_penalties(lengths[block], lengths)


def _split_word(word: str) -> list[str]:
    if not word.isascii():
        return _tokenize(spaced_out(word)).split()
    # The two commonest shapes need none of the tokenizer's regular expressions.
    if word.isalnum():
        return [word]
    if word[-1] in ".," and word[:-1].isalnum():
        return [word[:-1], word[-1]]
    return _tokenize(word).split()


def fourth_root(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sqrt(values, out=values), out=values)


def brevity_penalties(lengths: np.ndarray, reference_lengths: np.ndarray) -> np.ndarray:
    """[lengths, reference lengths], computed once for each distinct length."""
    distinct, place = np.unique(lengths, return_inverse=True)
    return brevity_penalty(distinct[:, None], reference_lengths)[place]
