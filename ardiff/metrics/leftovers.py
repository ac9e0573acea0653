"""What tokenizers and terminals leave in a text: how to tell it from the text's own marks, and remove it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import regex

from ardiff.reading.text_traits import SPECIAL_TOKEN, UNSPACED


@lru_cache(maxsize=64)  # every row of a report is scored against the same references
def _holding(sign: regex.Pattern[str], texts: tuple[str, ...]) -> int:
    return sum(map(bool, map(sign.search, texts)))


@dataclass(frozen=True)
class Leftover:
    name: str  # in the signature
    sign: regex.Pattern[str]
    removed: Callable[[str], str]  # changes no text that lacks the mark
    share: float  # of a file's texts: with more, the mark is not just mentioned
    telling: bool = False  # so unlike any text that once is enough, unless every other file has it too

    def is_in(self, texts: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
        """`texts` are those of one file, without the blank ones."""
        count = _holding(self.sign, tuple(texts))
        if count > self.share * len(texts) and count >= min(2, len(texts)):
            return True
        return bool(self.telling and count) and any(not any(map(self.sign.search, its)) for its in others)


def _replacing(name: str, mark: str, by: str, share: float, sign: str = "", *, telling: bool) -> Leftover:
    return Leftover(name, regex.compile(sign or mark), partial(regex.compile(mark).sub, by), share, telling)


def _without_special_tokens(text: str) -> str:
    """Within a text, <s> and </s> part its sentences, which a protocol may need."""
    return _SENTENCE_FRAME.sub("", _NO_SENTENCE_MARK.sub(" ", text)).strip()


def _joined_sentencepiece(text: str) -> str:
    from tokenizers.decoders import ByteFallback

    return ByteFallback().decode(text.split()).replace("▁", " ").strip() if "▁" in text else text


def _joined_bytes(text: str) -> str:
    """GPT-2's pieces spell each byte as a character, and the space as Ġ."""
    from tokenizers.decoders import ByteLevel

    if "Ġ" not in text:
        return text
    decoded = ByteLevel().decode(text.split())
    return ("".join(text.split()).replace("Ġ", " ") if "\ufffd" in decoded else decoded).strip()


def _joined_at_word_ends(text: str) -> str:
    return "".join(text.split()).replace("</w>", " ").strip() if "</w>" in text else text


_TURN = r"<\|im_start\|>\s*assistant|<start_of_turn>\s*model|<\|start_header_id\|>\w+"
_NO_SENTENCE_MARK = regex.compile(rf"\s?(?:{_TURN}|(?!</?s>)(?:{SPECIAL_TOKEN}))\s*")
_SENTENCE_FRAME = regex.compile(r"^(?:\s*</?s>)+|(?:(?:</?s>|<sep>)\s*)++$")
_LANGUAGE = r"(?:__[a-z]{2,3}__|[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}|>>\w{2,8}<<|<2[a-z]{2,3}>)"
_SENTENCE_MARK = r"</?t>|<[nq]>|(?i:<S_SEP>|\[X_SEP\])"

# In the order of removal.
LEFTOVERS = [
    _replacing("colours", r"\x1b\[[\d;]*[mK]", "", 0, telling=True),
    Leftover(
        "special-tokens",
        regex.compile(
            rf"^\s*(?:{_LANGUAGE}\s*)?(?:{SPECIAL_TOKEN})|(?:{SPECIAL_TOKEN})\s*(?:{_LANGUAGE}\s*)?$"
        ),
        _without_special_tokens,
        0.4,
        telling=True,
    ),
    _replacing(
        "special-tokens",
        rf"^\s*(?:</?s>\s*)?{_LANGUAGE}\s*(?:<s>\s*)?|\s?(?:</s>\s*)?(?<![\w.-]){_LANGUAGE}\s*$",
        "",
        0.5,
        telling=False,
    ),
    Leftover("special-tokens", _NO_SENTENCE_MARK, _without_special_tokens, 0.5),
    _replacing("subwords", r"@@(?:\s|$)", "", 0.02, r"[^\s@]@@(?:\s|$)", telling=True),
    _replacing("subwords", r"\s?￭\s?", "", 0.02, telling=True),
    _replacing("subwords", r"\s##(?=[^\s#])", "", 0.02, r"\w\s##\w", telling=True),
    Leftover("subwords", regex.compile(r"\w</w>(?:\s|$)"), _joined_at_word_ends, 0.5),
    Leftover("subwords", regex.compile(r"▁\w"), _joined_sentencepiece, 0.5),
    # Maltese has a capital Ġ, but not in most words, nor within one.
    Leftover(
        "subwords",
        regex.compile(r"Ġ\S* (?:\S+ )?Ġ\S* (?:\S+ )?Ġ|\p{Ll}Ġ|\sĠ\p{Lu}\p{Ll}"),
        _joined_bytes,
        0.3,
    ),
    _replacing(
        "sentence-marks",
        rf"\s?(?:</?s>|{_SENTENCE_MARK})\s*",
        " ",
        0.25,
        rf"{_SENTENCE_MARK}|</s>\s*<s>|^(?!.*<s>).*</s>",  # HTML strikes out <s>words</s>
        telling=False,
    ),
    # Where they stand in place of the spaces, deleting them would join the words.
    _replacing("unicode", "\u200b", " ", 0.5, rf"^(?!.*(?:\s|{UNSPACED})).+\u200b.+\u200b", telling=False),
]
