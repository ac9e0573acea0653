"""Outputs that need no model. A model that scores below them is of no use."""

from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import fmean

from ardiff.core.appearance import spaced_out
from ardiff.corpus.examples import Example
from ardiff.metrics.summaries import with_separators

_MOST_EXAMPLES, _MOST_WORDS = 50_000, 200  # of the training set, and of a source, for the search
_SAMPLE, _SOURCES_AT_ONCE = 1000, 100
_CUSTOMARY_LEADS = {"cnndm": 3}  # what papers on the data set compare with, though its targets have nearly 4


def _words(text: str) -> list[str]:
    return spaced_out(text).lower().split(maxsplit=_MOST_WORDS)[:_MOST_WORDS] or [""]


def _nearest(sources: Sequence[str], train: list[Example]) -> list[str]:
    from sklearn.feature_extraction.text import TfidfVectorizer  # deferred: it takes a second

    weights = TfidfVectorizer(analyzer=_words)
    known, asked = weights.fit_transform(each.source for each in train).T.tocsr(), weights.transform(sources)
    blocks = (asked[first : first + _SOURCES_AT_ONCE] for first in range(0, len(sources), _SOURCES_AT_ONCE))
    return [train[i].references[0] for block in blocks for i in (block @ known).toarray().argmax(1)]


def trivial_outputs(
    sources: Sequence[str], examples: Iterable[Example], corpus: str = "files"
) -> dict[str, list[str]]:
    """By label. A lead has as many sentences as a usual target, and is left out if it is the whole source."""
    train = list(islice(examples, _MOST_EXAMPLES))
    counts = (with_separators(each.references[0]).count("\n") + 1 for each in train[:_SAMPLE])
    count = _CUSTOMARY_LEADS.get(corpus) or round(fmean(counts))
    parted = [with_separators(source).split("\n") for source in sources]
    outputs = {"Copied source": list(sources)}
    if 2 * sum(len(sentences) > count for sentences in parted) > len(sources):
        outputs[f"Lead-{count}"] = ["\n".join(sentences[:count]) for sentences in parted]
    return outputs | {"Nearest training example": _nearest(sources, train)}
