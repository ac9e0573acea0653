"""Outputs that need no model. A model that scores below them is of no use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from ardiff.metrics.summaries import with_separators
from ardiff.reading.examples import Example
from ardiff.reading.text_traits import spaced_out

_MOST_WORDS = 200  # of a source, for the search
_SAMPLE, _EXAMPLES_AT_ONCE = 1000, 2000
_COUNTERS = 2**24  # of the examples that hold each word; words that share one only weigh a little less
_CUSTOMARY_LEADS = {"cnndm": 3}  # what papers on the data set compare with, though its targets have nearly 4

Training = Callable[[], Iterable[Example]]  # each call reads the examples anew


def _words(text: str) -> list[str]:
    return spaced_out(text).lower().split(maxsplit=_MOST_WORDS)[:_MOST_WORDS] or [""]


def _blocks(train: Training) -> Iterator[list[Example]]:
    examples = iter(train())
    return iter(lambda: list(islice(examples, _EXAMPLES_AT_ONCE)), [])


def _nearest(sources: Sequence[str], train: Training) -> list[str]:
    """By the cosine of TF-IDF weights. Words are hashed and examples streamed, so memory does not grow."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import HashingVectorizer  # deferred: it takes a second
    from sklearn.preprocessing import normalize

    counted = HashingVectorizer(analyzer=_words, n_features=2**31 - 1, alternate_sign=False, norm=None)
    holders, total = np.zeros(_COUNTERS, np.int32), 0
    for block in _blocks(train):
        np.add.at(holders, counted.transform(each.source for each in block).indices % _COUNTERS, np.int32(1))
        total += len(block)
    asked_words = np.unique(counted.transform(sources).indices)

    def weights(texts: Iterable[str]) -> Any:
        """[texts, asked words]. The other words count only towards each text's length."""
        rows = counted.transform(texts)
        rows.data *= 1 + np.log((1 + total) / (1 + holders[rows.indices % _COUNTERS]))
        rows = normalize(rows, copy=False).tocoo()
        places = np.searchsorted(asked_words, rows.col) % len(asked_words)
        kept = asked_words[places] == rows.col
        return csr_array((rows.data[kept], (rows.row[kept], places[kept])), (rows.shape[0], len(asked_words)))

    asked, best, outputs = weights(sources), np.full(len(sources), -1.0), [""] * len(sources)
    for block in _blocks(train):
        cosines = (asked @ weights(each.source for each in block).T).toarray()
        for row in np.flatnonzero(cosines.max(axis=1) > best):
            best[row], outputs[row] = cosines[row].max(), block[cosines[row].argmax()].references[0]
    return outputs


def trivial_outputs(sources: Sequence[str], train: Training, corpus: str = "files") -> dict[str, list[str]]:
    """By label. A lead has as many sentences as a usual target, and is left out if it is the whole source."""
    counts = (with_separators(each.references[0]).count("\n") + 1 for each in islice(train(), _SAMPLE))
    count = _CUSTOMARY_LEADS.get(corpus) or round(fmean(counts))
    parted = [with_separators(source).split("\n") for source in sources]
    outputs = {"Copied source": list(sources)}
    if 2 * sum(len(sentences) > count for sentences in parted) > len(sources):
        outputs[f"Lead-{count}"] = ["\n".join(sentences[:count]) for sentences in parted]
    return outputs | {"Nearest training example": _nearest(sources, train)}
