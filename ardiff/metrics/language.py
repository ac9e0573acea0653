"""Language codes."""

import locale
import re
from typing import Annotated

import langcodes
from langcodes.data_dicts import MACROLANGUAGES
from pydantic import AfterValidator

from ardiff.reading.text_traits import UNSPACED_LANGUAGES


def base_language(code: str) -> str:
    """`zh` for `zh`, `zh-CN`, `ZH_tw`, `zho_Hans` or `cmn`; and for a pair such as `en-zh`, its target."""
    if not re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", code.lower()):
        raise ValueError(f"{code!r} is not a language code. Use one such as en, de or zh.")
    language, *others = re.split("[-_]", code)
    for tag in others:
        language = tag if _is_another_language(tag, language) else language
    return langcodes.Language.get(language).prefer_macrolanguage().language or language.lower()


def _is_another_language(tag: str, language: str) -> bool:
    """Many tags name a region too: `br` is Brazil in pt-br, but `de` is German in en-de."""
    lower = tag.lower()
    if not (tag.isalpha() and len(tag) <= 3 and langcodes.tag_is_valid(lower)):
        return False
    if len(tag) == 3:
        return MACROLANGUAGES.get(lower) != language.lower()  # zh-yue is one language
    in_capitals = tag.isupper() and language.islower() and langcodes.tag_is_valid(f"und-{tag}")
    is_withdrawn = langcodes.Language.get(lower).language != lower and lower not in ("no", "tl")
    return not (in_capitals or is_withdrawn or f"{language}_{tag}".lower() in locale.locale_alias)


Language = Annotated[str, AfterValidator(base_language)]


def bleu_tokenizer(language: str) -> str:
    """sacreBLEU's name for it. Its own choice for Japanese needs MeCab."""
    return "zh" if language == "zh" else "char" if language in UNSPACED_LANGUAGES else "13a"
