"""Words and their stems, as ROUGE counts them."""

import gzip
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import regex

from ardiff.reading.text_traits import UNSPACED

Stemmer = Literal["perl", "rouge-score", "none"]
_WORDNET = Path(__file__).parent / "wordnet"

# Scripts written without spaces count by the character. Marks stay on their letter, as Hindi needs.
_LETTER = r"[\p{L}\p{Nd}]"
_WORD = regex.compile(rf"[{_LETTER}&&{UNSPACED}]\p{{M}}*|(?:[{_LETTER}--{UNSPACED}]\p{{M}}*)+", regex.V1)
_JOINERS = dict.fromkeys([0x200C, 0x200D])  # shape the letters of Indic and Persian words, and split nothing


class RougeTokenizer:
    """rouge-score's own words on ASCII text; unlike it, keeps the letters of every other script."""

    def __init__(self, stemmer: Stemmer) -> None:
        self._stem = _stem_function(stemmer)

    def tokenize(self, text: str) -> list[str]:
        if not text.isascii():
            text = unicodedata.normalize("NFC", text.translate(_JOINERS))
        words = _WORD.findall(text.lower())
        return [self._stem(word) if len(word) > 3 and word.isascii() else word for word in words]


@cache
def _stem_function(stemmer: Stemmer) -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # slow to load, and checking settings does not need it

    if stemmer != "perl":
        return str if stemmer == "none" else lru_cache(maxsize=2**17)(PorterStemmer().stem)
    # ROUGE 1.5.5 takes an irregular word's base form from WordNet, and has Porter's own later rules.
    listed = gzip.decompress((_WORDNET / "exceptions.txt.gz").read_bytes()).decode()
    base_forms = dict(line.split() for line in listed.splitlines())
    porter = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
    return lru_cache(maxsize=2**17)(lambda word: base_forms.get(word) or porter.stem(word))
