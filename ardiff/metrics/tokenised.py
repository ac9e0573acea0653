"""Text that was split into tokens, by Moses, the Penn Treebank's rules, BERT's or a word segmenter."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import regex

from ardiff.reading.text_traits import UNSPACED, leaning, sampled, unspaced_language

_ESCAPE = r"&(?:apos|quot|amp|lt|gt|#\d{1,7}|#x\p{AHex}{1,6});"
_CLITIC = r"(?:s|t|re|ve|ll|d|m)\b"
_SPLIT_OFF = rf"\w (?:[.,](?!\S)|n't\b|['’] ?{_CLITIC}|@[-,.]@)"
_ATTACHED = r"\w(?:[.,](?!\S)|['’](?:s|re|ve|ll|d|m)\b|\wn['’]t\b)"
_BETWEEN_UNSPACED = regex.compile(rf"(?<={UNSPACED}|[、。，！？：；]) +| +(?={UNSPACED}|[、。，！？：；])")
_BRACKETS = dict(zip(("-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"), "()[]{}", strict=True))

# What Moses's detokeniser for English does not undo.
_REJOININGS = [
    (regex.compile(pattern, regex.IGNORECASE), replacement)
    for pattern, replacement in [
        (r" @([-,.])@ ", r"\1"),
        (r"(?<=\w) (n['’]t)\b", r"\1"),
        (rf"(?<=\w) (['’]) ?({_CLITIC})", r"\1\2"),
        (
            r"\b([cdjlmnst]|\w*qu|aujourd|\w*ll(?=')|un(?=')) ?(['’]) (?=[aeiouyhàâéèêîô])",
            r"\1\2",
        ),  # French and Italian
        (r"(?<!\S)(?:``|'')(?!\S)", '"'),
        (r"-[LR][RSC]B-", lambda name: _BRACKETS[name[0].upper()]),
        (r"(?<=\w) ”", "”"),
    ]
]


@dataclass(frozen=True)
class Form:
    """How the texts of one file are written. A trait is None if nothing shows it."""

    tokenised: bool | None  # punctuation, endings such as 's, or the words of an unspaced script stand apart
    escaped: bool | None  # &apos; and the like
    splits_before_nt: bool | None  # "do n't" as in the Penn Treebank, and not "don 't" as in Moses

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        text = "\n".join(sampled(texts).values())
        plain = unescaped(text)
        tokenised = (
            _is_segmented(plain) if unspaced_language(texts) else leaning(plain, _SPLIT_OFF, _ATTACHED)
        )
        return cls(tokenised, _is_escaped(text), leaning(plain, r"\w n't\b", r"\wn ' ?t\b"))


def _is_escaped(text: str) -> bool | None:
    """Some tools escape only one kind of quote."""
    kinds = leaning(text, "&(?:apos|#0?39|#x27);", "'"), leaning(text, "&(?:quot|#0?34);", '"')
    return any(kinds) or leaning(text, _ESCAPE, "['\"&](?![#\\w]+;)")


def _is_segmented(text: str) -> bool | None:
    """Thai has spaces between phrases, and Chinese often around a name in Latin letters."""
    characters = len(regex.findall(UNSPACED, text))
    spaces = len(regex.findall(rf"{UNSPACED} (?={UNSPACED})", text))
    return True if 8 * spaces > characters else False if 16 * spaces < characters else None


def unescaped(text: str) -> str:
    return regex.sub(_ESCAPE, lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def detokenised(text: str) -> str:
    """Line breaks stay, as they part a summary's sentences."""
    return "\n".join(map(_detokenised_line, unescaped(text).split("\n")))


def _detokenised_line(line: str) -> str:
    for pattern, replacement in _REJOININGS:
        line = pattern.sub(replacement, line)
    # Told any other language, Moses takes out the spaces between Korean words.
    detokenizer = moses_detokenizer("ko" if regex.search(r"\p{Hangul}", line) else "en")
    line = detokenizer.detokenize(line.split(), unescape=False)
    return _BETWEEN_UNSPACED.sub("", line) if unspaced_language([line]) else line


@cache
def moses_detokenizer(language: str) -> Any:
    from sacremoses import MosesDetokenizer  # slow to load, and checking settings needs none

    return MosesDetokenizer(lang=language)
