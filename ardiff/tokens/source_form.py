"""The one form in which a model reads its sources, in training and ever after.

Tokens tell apart what people cannot see, such as a no-break space from a plain one. So each such difference
is removed, unless the training data gives it a meaning.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import Literal, Self

from ardiff.core.settings import Settings
from ardiff.core.text import one_line
from ardiff.reading.examples import Example
from ardiff.tokens.tokenizer import SENTENCE_SEPARATOR, Tokenizer

# A difference is one of these two, or an odd character.
DECOMPOSED, RUNS = "decomposed accents", "runs of spaces"
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, of Indian scripts and of emoji
_INVISIBLE = f"\xad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff{_JOINERS}"
_ODD, _RUN = re.compile(rf"[^\S ]|[{_INVISIBLE}]"), re.compile("  +")
_CHARACTERS_TO_LEARN_FROM = 20_000_000
_MOST_ALIKE = 50
_ENOUGH_LISTS = 100  # so many are not all in order by chance
_RARE, _COMMON = 0.01, 0.05  # shares of the examples


def recased(text: str, case: str | None) -> str:
    if case is None:
        return text
    change = str.lower if case == "lower" else str.upper
    return SENTENCE_SEPARATOR.join(map(change, text.split(SENTENCE_SEPARATOR)))


def _differences(text: str) -> set[str]:
    found = set(_ODD.findall(text))
    found |= {RUNS} if "  " in text else set()
    return found if unicodedata.is_normalized("NFC", text) else found | {DECOMPOSED}


class SourceForm(Settings):
    kept: list[str] = []  # the differences that the training data makes
    case: Literal["lower", "upper"] | None = None  # that of all training sources, if they have but one
    keeps_end: bool = False  # a source that is too long loses its start, as a dialogue its oldest turns
    sorts_words: bool = False  # the training sources are sets of words, each in alphabetical order

    def plain(self, source: str) -> str:
        def replacement(odd: re.Match[str]) -> str:
            return odd[0] if odd[0] in self.kept else " " * odd[0].isspace()

        text = recased(_ODD.sub(replacement, one_line(source)), self.case)
        text = text if DECOMPOSED in self.kept else unicodedata.normalize("NFC", text)
        text = text if RUNS in self.kept else _RUN.sub(" ", text)
        return " ".join(sorted(text.split())) if self.sorts_words else text.strip()

    @classmethod
    def learned(cls, examples: Iterable[Example], keeps_end: bool = False) -> Self:
        sample = _first_examples(examples)
        alike: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for example in sample:
            alike[likeness(example.source)][example.source].update(example.references)
        # Sources that look alike, and yet share no target.
        rivals = [
            (first, second)
            for targets in alike.values()
            for first, second in combinations(list(targets)[:_MOST_ALIKE], 2)
            if targets[first].isdisjoint(targets[second])
        ]

        def told_apart(form: SourceForm) -> set[str]:
            return {text for pair in rivals if form.plain(pair[0]) != form.plain(pair[1]) for text in pair}

        having: dict[str, list[Example]] = defaultdict(list)
        for example in sample:
            for difference in _differences(example.source):
                having[difference].append(example)
        kept = [
            difference
            for difference, its in sorted(having.items())
            if _has_meaning(difference, its, told_apart(cls(kept=[difference], case="lower")), len(sample))
        ]
        form = cls(kept=kept, case=_only_case(sample, told_apart(cls())), keeps_end=keeps_end)
        return form.model_copy(update={"sorts_words": _are_sets(form.plain(each.source) for each in sample)})

    @classmethod
    def guessed(cls, tokenizer: Tokenizer, source: str) -> Self:
        """For a model whose training data is unknown. A form that takes more tokens is strange to it."""
        kept = [RUNS, "\t"]

        def size(*more: str) -> int:
            return len(tokenizer.split([cls(kept=[*kept, *more]).plain(source)])[0])

        return cls(kept=[*kept, *(each for each in _differences(source) - set(kept) if size(each) <= size())])


_PLAINEST = SourceForm()


def likeness(source: str) -> str:
    """Equal for sources that differ only in case, spacing or what cannot be seen."""
    return _PLAINEST.plain(source).casefold()


def _first_examples(examples: Iterable[Example]) -> list[Example]:
    sample, characters = [], 0
    for example in examples:
        sample.append(example)
        if (characters := characters + len(example.source)) > _CHARACTERS_TO_LEARN_FROM:
            break
    return sample


def _has_meaning(difference: str, having: list[Example], told_apart: set[str], total: int) -> bool:
    """Anything else is dirt, so a dirty file trains the same model as a clean one."""
    if difference in _JOINERS or 2 * sum(each.source in told_apart for each in having) >= len(having):
        return True
    if difference not in (RUNS, "\t") or len(having) < _COMMON * total:
        return False
    copied = sum(any(difference in _differences(text) for text in each.references) for each in having)
    parts_fields = difference == "\t" and 2 * sum(" " in each.source for each in having) > total
    return parts_fields or 2 * copied >= len(having)


def _are_sets(sources: Iterable[str]) -> bool:
    """Numbers do not count, because their order as text is not their order."""
    lists = 0
    for source in sources:
        words = source.split()
        if source != " ".join(sorted(words)):
            return False
        lists += len(set(words)) > 2 and all(map(str.isalpha, words))
    return lists >= _ENOUGH_LISTS


def _only_case(sample: list[Example], told_apart: set[str]) -> Literal["lower", "upper"] | None:
    texts = [each.source.replace(SENTENCE_SEPARATOR, "") for each in sample]
    cased = [text for text in texts if text.lower() != text.upper()]
    if told_apart:
        return None
    if sum(not text.islower() for text in cased) < _RARE * len(cased):
        return "lower"
    return "upper" if sum(not text.isupper() for text in cased) < _RARE * len(cased) else None
