"""The sentences of summaries."""

import re
from collections.abc import Sequence

import regex

# The marks of OpenNMT, Pegasus, BertSum and See et al.'s files.
_TAG = re.compile(r"</?[ts]>|<[nq]>")
# Those; GLGE's and UniLM's separators, also as BERT's tokenizer gives them back; and line breaks.
_SEPARATOR = re.compile(rf"{_TAG.pattern}|< ?s ?_ ?sep ?>|\[ ?x ?_ ?sep ?\]|<br ?/?>|\n", re.IGNORECASE)
_ESCAPED_BREAK = re.compile(r"(?<=[.!?\"' ])\\n")  # as jq -c and repr write it; not the \n of C:\new
# A full stop that stands apart, or that lies between a word and a capital. A closing quote stays with it.
_SENTENCE_END = regex.compile(
    r"(?<=(?: [.!?]|[。！？])(?: ?(?:''|[”’」)]))?)(?! ?(?:''|[”’」).!?]))(?: |(?<=[。！？」])(?! ))"
    r"|(?<=(?:\p{Ll}{3}|\d|\b\p{Ll}{2}|\p{Lu}{2})[.!?][\"'”’)]?) (?=[\"'“‘(]?\p{Lu})"
)

# What BERT's tokenizer splits and the Penn Treebank style of the references does not.
_REJOININGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" ?n ' t\b", " n't"),
        (r"' (s|d|m|ll|re|ve)\b", r"'\1"),
        (r"(?<=\d) ([.,:]) (?=\d)", r"\1"),
        (r"(?<=\w) - (?=\w)", "-"),
        (r"([`'.-]) (?=\1)", r"\1"),
        (r"\b([a-z]) \. ([a-z]) \.", r"\1.\2."),
    ]
]


def sentences(summary: str) -> list[str]:
    if not ("<" in summary or "[" in summary or "\\" in summary):
        return summary.split("\n")
    return _SEPARATOR.split(_ESCAPED_BREAK.sub("\n", summary))


def lack_separators(summaries: Sequence[str]) -> bool:
    """Whether no summary has its sentences marked, though many have several."""
    if any(sum(bool(part.strip()) for part in sentences(summary)) > 1 for summary in summaries):
        return False
    return 4 * sum("\n" in with_separators(summary) for summary in summaries) > len(summaries)


def with_separators(summary: str) -> str:
    """`summary` with a line break wherever its punctuation ends a sentence."""
    plain = " ".join(" ".join(sentences(summary)).split())
    return "\n".join(filter(None, _SENTENCE_END.split(plain)))


def without_repeats(summary: str) -> str:
    """GLGE's clean-up: drop sentences of at most 4 tokens, and those with over 70% of their words seen."""
    kept = []
    seen: set[str] = set()
    for sentence in sentences(summary):
        tokens = _rejoin(sentence.lower()).split()
        if len(tokens) <= 4:
            continue
        words = set(tokens)
        if len(words & seen) / len(words) <= 0.7:
            kept.append(sentence)
        seen |= words
    return "\n".join(kept)


def _rejoin(sentence: str) -> str:
    for pattern, replacement in _REJOININGS:
        sentence = pattern.sub(replacement, sentence)
    return sentence
