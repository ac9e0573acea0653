"""What texts look like: signs that they are not the plain text that training and scoring expect.

Each check judges a whole file by the share of its texts that show the sign, so one odd line raises no alarm.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

BLEU_ORDER = 4
_SAMPLED_TEXTS = 2_000
_SAMPLED_CHARACTERS = 2_000  # of each text

# Scripts without spaces between words, and the language that each most likely is.
_SCRIPTS = {"zh": r"\p{Han}", "ja": r"\p{Hiragana}\p{Katakana}", "th": r"\p{Thai}", "lo": r"\p{Lao}"}
_SCRIPTS |= {"km": r"\p{Khmer}", "my": r"\p{Myanmar}", "bo": r"\p{Tibetan}"}
UNSPACED_LANGUAGES = tuple(_SCRIPTS)
UNSPACED = f"[{''.join(_SCRIPTS.values())}]"  # a character class for the `regex` library
_UNSPACED_CHARACTER = regex.compile(UNSPACED)
_MAY_BE_UNSPACED = re.compile("[\u0e00-\U0010ffff]")  # many times quicker, and rules out most texts
_SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]+", regex.V1)
_TOKEN = regex.compile(rf"{UNSPACED}|[\w--{UNSPACED}]+|\S", regex.V1)
# Not <s> and <t>, which mark sentences.
_TAG = regex.compile(r'<[?!](?:xml|DOCTYPE)|</(?![stw]>)[a-zA-Z][\w:-]*>|<[a-zA-Z]+ [\w:-]+="|<br ?/?>')


@dataclass(frozen=True)
class Oddity:
    kind: str  # json, fairseq, markup, subwords or special-tokens
    message: str  # what was seen, where, and the remedy; it follows the name of the file


@dataclass(frozen=True)
class _Sign:
    kind: str
    shown_by: Callable[[str], object]
    share: float  # of the texts that must show it
    description: str
    remedy: str


def _is_json(text: str) -> bool:
    if text.lstrip()[0] not in "{[":
        return False
    try:
        content = json.loads(text.rstrip().removesuffix(","), strict=False)
    except (ValueError, RecursionError):
        # An object that the sample cut short, or an object or a list as Python prints it.
        return bool(regex.match(r"""\s*(\[?\{\s*["'][^"']*["']\s*:|\[['"].*['"](\]\s*$|, ?['"]))""", text))
    return isinstance(content, dict) or any(isinstance(item, str | list | dict) for item in content)


def _marks(pattern: str, mark: str, remedy: str) -> _Sign:
    return _Sign("subwords", regex.compile(pattern).search, 0.02, f"holds the subword mark {mark}", remedy)


_ONE_TEXT_PER_LINE = "Write only the text, one per line"
_LAYOUTS = [
    _Sign("json", _is_json, 0.5, "is JSON, not plain text", f"{_ONE_TEXT_PER_LINE}, as jq -r .FIELD does."),
    _Sign(
        "json",
        regex.compile(r'\s*(?:[\[\]{}],?\s*$|".*",\s*$|"[^"]*": *["\[{\d])').match,
        0.5,
        "is JSON, not plain text",
        f"{_ONE_TEXT_PER_LINE}.",
    ),
    _Sign(
        "fairseq",
        regex.compile(r"[STHDP]-\d+\t").match,
        0.3,
        "is fairseq's log, whose lines hold a number and a score and are out of order",
        "Take out the outputs with: grep ^H- FILE | sort -V | cut -f3",
    ),
    _Sign(
        "markup",
        _TAG.search,
        0.3,
        "holds markup (SGML, XML or HTML), whose tags would count as words",
        f"{_ONE_TEXT_PER_LINE}, without the tags.",
    ),
]
_LEFTOVERS = [
    _marks(r"[^\s@]@@(?: |$)", "'@@ '", "Join the pieces with: sed -E 's/@@( |$)//g'"),
    _marks("▁", "'▁'", "Join the pieces with: sed 's/ //g; s/▁/ /g; s/^ //'"),
    _marks(r"\w ##\w", "'##'", "Join the pieces with: sed 's/ ##//g'"),
    _marks(r"\w</w>", "'</w>'", "Join the pieces with: sed 's/ //g; s|</w>| |g'"),
    _marks(r"Ġ\S* (?:\S+ )?Ġ\S* (?:\S+ )?Ġ|\p{Ll}Ġ", "'Ġ'", "Decode the pieces with their tokenizer."),
    _marks("￭", "'￭'", "Join the pieces with: sed -E 's/ ?￭ ?//g'"),
    _Sign(
        "markup",
        regex.compile(r"\x1b\[[\d;]*m").search,
        0.02,
        "holds a terminal's colour codes",
        "Write the texts again with colour turned off.",
    ),
]
# Not <unk> or [MASK], which stand for a word.
SPECIAL_TOKEN = (
    r"\[(?:CLS|SEP|PAD|BOS|EOS|SOS|START|END|STOP)\]|</?s>|<(?i:pad|[bes]os|cls|start|end|blank|extra_id_\d+)>"
    r"|<\|\w+\|>|<｜[\w▁]+｜>|<(?:start|end)_of_turn>"
)
_SPECIAL_TOKEN = regex.compile(
    SPECIAL_TOKEN + r"|\[MASK\]|<mask>|^(?:__[a-z]{2,3}__|[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}) "
)


def oddities(texts: Sequence[str]) -> list[Oddity]:
    """What the lines of a file hold besides plain text. Tokenised text and sentence separators are plain."""
    sample = sampled(texts)

    def seen(sign: _Sign) -> list[Oddity]:
        lines = [number for number, text in sample.items() if sign.shown_by(text)]
        if len(lines) <= sign.share * len(sample):
            return []
        return [Oddity(sign.kind, f"{sign.description} (see line {lines[0]}). {sign.remedy}")]

    for layout in _LAYOUTS:
        if found := seen(layout):
            return found  # anything else would be a side effect of the layout
    tokens = Counter(token.strip() for text in sample.values() for token in _SPECIAL_TOKEN.findall(text))
    special = _Sign(
        "special-tokens",
        _SPECIAL_TOKEN.search,
        0.05,
        f"holds a tokenizer's special tokens, {', '.join(list(tokens)[:5])}, which would count as words",
        "Remove them, or decode with skip_special_tokens=True.",
    )
    return [oddity for sign in (*_LEFTOVERS, special) for oddity in seen(sign)]


def unspaced_language(texts: Sequence[str]) -> str | None:
    """The likely language of texts that are mostly in a script without spaces, or else None."""
    text = " ".join(sampled(texts).values())
    if not _MAY_BE_UNSPACED.search(text):
        return None
    counts = {code: len(regex.findall(f"[{script}]", text)) for code, script in _SCRIPTS.items()}
    # Two characters are about a word, and such texts often quote names in Latin letters.
    if sum(counts.values()) <= 2 * len(_SPACED_WORD.findall(text)):
        return None
    if 10 * counts["ja"] > counts["zh"]:  # Japanese mixes kana with Chinese characters
        counts["ja"] += counts["zh"]
    return max(counts, key=counts.__getitem__)


def is_segmented(texts: Sequence[str]) -> bool:
    """Whether spaces have been put between the words of such a script."""
    sample = sampled(texts).values()
    words = " ".join(sample).split()
    return len(words) >= 3 * len(sample) and sum(map(len, words)) <= 6 * len(words)


def spaced_out(text: str) -> str:
    """`text` with spaces around each character of a script without spaces, so that each counts as a word."""
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", text) if _MAY_BE_UNSPACED.search(text) else text


def too_short_for_bleu(texts: Sequence[str]) -> bool:
    """Whether hardly any text has 4 tokens. Without a matching run of 4, a perfect output has BLEU 0."""
    sample = sampled(texts).values()
    return 20 * sum(len(_TOKEN.findall(text)) >= BLEU_ORDER for text in sample) < len(sample)


def leaning(text: str, one: str, other: str) -> bool | None:
    """Whether the first pattern is far more common than the second; None if neither is."""
    ones, others = len(regex.findall(one, text)), len(regex.findall(other, text))
    return None if max(ones, others) <= 3 * min(ones, others) else ones > others


def is_lower_case(texts: Sequence[str]) -> bool | None:
    """Whether no text has a capital, False if many have one, and else None."""
    cased = [text for text in sampled(texts).values() if text.lower() != text.upper()]
    capitals = sum(not regex.sub(r"<\w+>|\[\w+\]", "", text).islower() for text in cased)
    return True if cased and not capitals else False if 4 * capitals > len(cased) else None


def has_curly_apostrophes(texts: Sequence[str]) -> bool | None:
    """Whether they write it’s rather than it's; None if nothing shows it."""
    return leaning("\n".join(sampled(texts).values()), r"’\w", r"'\w")


def is_marked_up(texts: Sequence[str]) -> bool | None:
    """Whether many texts hold tags of HTML or XML, False if none does, and else None."""
    sample = sampled(texts).values()
    tagged = sum(map(bool, map(_TAG.search, sample)))
    return True if 3 * tagged > len(sample) else False if sample and not tagged else None


# For each trait: its check, how texts that have it are described, and the remedy.
_TRAITS = {
    "case": (is_lower_case, "in lower case", "Ignore case: --lowercase, or lowercase: true in scoring."),
    "apostrophes": (has_curly_apostrophes, "written with curly apostrophes", "Write ' for ’ on both sides."),
    "markup": (is_marked_up, "written with markup", "Remove the tags, unless they belong to the text."),
}


def disagreements(outputs: Sequence[str], references: Sequence[str]) -> dict[str, str]:
    """By the name of each trait that only one side has, a message."""
    found = {}
    for trait, (check, having, remedy) in _TRAITS.items():
        ours, theirs = check(outputs), check(references)
        if {ours, theirs} == {True, False}:
            first, second = ("outputs", "references") if ours else ("references", "outputs")
            found[trait] = (
                f"the {first} are {having} but the {second} are not, so equal words may not match. {remedy}"
            )
    return found


def sampled(texts: Sequence[str]) -> dict[int, str]:
    """Evenly spread texts that are not blank, by their number from 1."""
    stride = 1 + len(texts) // _SAMPLED_TEXTS
    starts = {row + 1: texts[row][:_SAMPLED_CHARACTERS] for row in range(0, len(texts), stride)}
    return {number: text for number, text in starts.items() if text.strip()}
