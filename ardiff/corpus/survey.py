"""A look at a corpus, from which `ardiff init` proposes settings."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ardiff.core.limits import MAX_TOKENS
from ardiff.corpus.prepare import held_out_size, is_usable, no_examples
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.sources import open_corpus
from ardiff.reading.examples import Example
from ardiff.reading.text_traits import too_short_for_bleu, unspaced_language
from ardiff.tokens.learning import LONGEST_TEXT_TO_LEARN_FROM
from ardiff.tokens.settings import TokenizerSettings
from ardiff.tokens.tokenizer import Tokenizer

_SAMPLE_BYTES = 4_000_000
_OUTLIER = 3  # times the length that 99% of the texts keep to
_SPARE = 1.1  # for texts that the sample lacks, and that the tokenizer has not learned from
_ENOUGH_PAIRS, _MOST_NEW_WORDS = 10_000, 0.02


@dataclass(frozen=True)
class Survey:
    pairs: int  # usable pairs in the training files, before any are held out
    tokenizer: TokenizerSettings
    mean_source_tokens: float  # start and end tokens included
    mean_target_tokens: float
    unspaced_language: str | None  # of targets in a script without spaces between words, such as ja or th
    short_targets: bool  # too short for BLEU
    sample: list[Example]  # of train, evenly spread
    trial_tokenizer: Tokenizer
    held_out: dict[str, int]  # the examples in valid and in test

    @property
    def sources(self) -> list[str]:
        return [example.source for example in self.sample]

    @property
    def targets(self) -> list[str]:
        return [text for example in self.sample for text in example.references]

    @property
    def condenses(self) -> bool:
        """Whether the targets are summaries or titles, to judge by their length."""
        return self.mean_source_tokens >= 3 * self.mean_target_tokens

    @property
    def suffices(self) -> bool:
        """Whether a model can learn the targets' language from these pairs alone.

        A few pairs do if they keep to a few words. The share of words that occur once is the share that will
        be new in further texts (Good 1953).
        """
        counts = Counter(word for text in self.targets for word in text.lower().split())
        once = sum(count == 1 for count in counts.values())
        return self.pairs >= _ENOUGH_PAIRS or once <= _MOST_NEW_WORDS * counts.total()

    def lengths(self, tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
        """Of the sample's sources and targets."""
        return _lengths(tokenizer, self.sources), _lengths(tokenizer.for_targets(), self.targets)


class _EvenSample:
    """Every nth example of a stream, with n doubled whenever they outgrow the budget."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.kept: list[Example] = []
        self.pairs = self.bytes = 0
        self.sources: set[int] = set()
        stride, kept_bytes = 1, 0
        for index, example in enumerate(examples):
            self.pairs += len(example.references)
            self.bytes += _size(example)
            self.sources.add(hash(example.source))
            if index % stride == 0:
                self.kept.append(example)
                kept_bytes += _size(example)
            if kept_bytes > _SAMPLE_BYTES and len(self.kept) > 1:
                stride, self.kept = stride * 2, self.kept[::2]
                kept_bytes = sum(map(_size, self.kept))


def survey(settings: CorpusSettings) -> Survey:
    """Read every split once, so that any mistake in the files surfaces now, and measure train."""
    splits = open_corpus(settings).splits
    sample = _EvenSample(filter(is_usable, splits["train"]()))
    if not sample.kept:
        raise no_examples(settings, "train")
    sizes = {}
    for split in sorted(splits.keys() - {"train"}):
        sizes[split] = sum(split == "test" or is_usable(example) for example in splits[split]())
        if not sizes[split]:
            raise no_examples(settings, split)
    sizes = dict.fromkeys(("valid", "test"), held_out_size(len(sample.sources), 3 - len(splits))) | sizes

    sources = [example.source for example in sample.kept]
    targets = [text for example in sample.kept for text in example.references]
    if settings.lowercase:
        sources, targets = [text.lower() for text in sources], [text.lower() for text in targets]
    # Twice the square root of the bytes gives about 4,000 for Multi30k and 12,000 for IWSLT14.
    vocab_size = min(32_000, 500 * max(1, round(2 * math.sqrt(sample.bytes) / 500)))
    trial = Tokenizer.train((text[:LONGEST_TEXT_TO_LEARN_FROM] for text in targets + sources), vocab_size)
    source_lengths, target_lengths = _lengths(trial, sources), _lengths(trial, targets)
    return Survey(
        sample.pairs,
        TokenizerSettings(
            vocab_size=vocab_size,
            source_length=covering_length(source_lengths),
            target_length=covering_length(target_lengths),
        ),
        float(np.mean(source_lengths)),
        float(np.mean(target_lengths)),
        unspaced_language(targets),
        too_short_for_bleu(targets),
        sample.kept,
        trial,
        sizes,
    )


def _size(example: Example) -> int:
    return sum(len(text.encode()) for text in (example.source, *example.references))


def _lengths(tokenizer: Tokenizer, texts: list[str]) -> list[int]:
    return [len(row) + 2 for row in tokenizer.split(texts)]


def covering_length(lengths: list[int]) -> int:
    """It cuts only outliers."""
    bound = _OUTLIER * np.percentile(lengths, 99, method="higher")
    return min(MAX_TOKENS, 4 * math.ceil(_SPARE * max(n for n in lengths if n <= bound) / 4))
