"""Self-BLEU (Zhu et al. 2018): the lower, the more a source's samples differ."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from ardiff.core.errors import UserError
from ardiff.metrics.measure import Measure, Scores, brevity_penalty
from ardiff.metrics.ngrams import Tokens, WordEncoder, shared_columns
from ardiff.reading.text_traits import spaced_out

ORDERS = 4
FLOOR = 0.1  # stands in for the matches of an order that has none, as in fast_bleu by default


def self_bleu(pools: Iterable[list[str]], *, lowercase: bool = False) -> Scores:
    """The mean over sources of each sample's BLEU-4 against the other samples of its pool."""
    encoder = WordEncoder(lambda word: [word.lower() if lowercase else word])
    values, sizes, tokenizer = [], set(), "none"
    for number, pool in enumerate(pools, 1):
        if len(pool) < 2:
            raise UserError(
                f"Self-BLEU needs 2 samples per source, but pool {number} has {len(pool)}. Raise k."
            )
        spaced = list(map(spaced_out, pool))
        tokenizer = tokenizer if spaced == pool else "unspaced-by-char"
        values.append(_mean_bleu_against_the_rest(encoder.encode([text.split() for text in spaced])))
        sizes.add(len(pool))
    if not values:
        raise UserError("there are no pools to score. Check the input.")
    signature = (
        f"protocol:self-bleu samples:{sizes.pop() if len(sizes) == 1 else 'var'}"
        f"|case:{'lc' if lowercase else 'mixed'}|tok:{tokenizer}|smooth:floor[{FLOOR}]"
    )
    return Scores(signature, {"self_bleu": Measure.mean_of(np.array(values))})


def _mean_bleu_against_the_rest(tokens: Tokens) -> float:
    """From 0 to 1; every other sample is a reference of each sample."""
    size = len(tokens.lengths)
    # Clipping by the best reference keeps exactly the occurrences that some other sample shares.
    matches = np.array(
        [np.bincount(columns.text, minlength=size) for columns in islice(shared_columns(tokens), ORDERS)]
    )
    ngrams = np.array([tokens.ngram_counts(order) for order in range(1, ORDERS + 1)])
    precision = (np.maximum(matches, FLOOR) / np.maximum(ngrams, 1)).prod(axis=0) ** (1 / ORDERS)
    penalty = brevity_penalty(tokens.lengths, _closest_other(tokens.lengths))
    return float(np.mean(precision * penalty * (matches[0] > 0)))


def _closest_other(lengths: np.ndarray) -> np.ndarray:
    """The nearest length among the other samples, the shorter one in a tie."""
    order = np.argsort(lengths)
    ranked = np.concatenate([[-np.inf], lengths[order], [np.inf]])
    below, own, above = ranked[:-2], ranked[1:-1], ranked[2:]
    closest = np.empty(len(lengths))
    closest[order] = np.where(own - below <= above - own, below, above)
    return closest
