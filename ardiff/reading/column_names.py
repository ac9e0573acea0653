"""The names that people give to columns."""

import locale
import re
from functools import lru_cache

# Columns that are part of the source wherever they stand beside it.
SYSTEM = (
    "system",
    "system_prompt",
    "system_message",
    "system_instruction",
    "system_instructions",
    "sys_prompt",
)
HISTORIES = ("history", "chat_history", "conversation_history", "dialogue_history")
CONTEXTS = ("context", "passage", *HISTORIES)
INSTRUCTIONS = ("instruction", "instructions")
REQUESTS = (*INSTRUCTIONS, "prompt", "question", "query")
# And those that are part of it beside a request, which is about them.
INPUTS = ("input", "input_text", "choices", "options")
DOCUMENTS = (
    "document",
    "article",
    "text",
    "dialogue",
    "paragraph",
    "story",
    "background",
    "knowledge",
    "schema",
)

CONCEPTS = ("concept_set", "concepts")
MEANINGS = ("mr", "meaning_representation")
_ASKING = (*INSTRUCTIONS, "question", "query", "input", "prompt")
# Names that go together. A source of one row also goes with a target of another, if that is all there is.
USUAL = [
    (
        ("source", "src", "source_text", "src_text", "source_sentence"),
        ("target", "tgt", "trg", "target_text", "tgt_text", "target_sentence", "reference", "ref"),
    ),
    (("document", "text", "dialogue"), ("summary",)),
    (("article",), ("highlight", "abstract")),
    (("input", "input_text"), ("output", "output_text")),
    (CONCEPTS, ("scene",)),
    ((), ("translation",)),
]
# Tried in this order, and only where none of the above fits.
LESS_USUAL = [
    (_ASKING, ("output", "response", "completion", "answer", "answers.text")),
    ((*MEANINGS, *_ASKING), ("ref", "reference", "human_reference", "target", "summary")),
    (CONTEXTS, ("response",)),
    (("user",), ("assistant",)),
    (("body", "email_body", "email", "text", "article"), ("subject", "subject_line", "title", "headline")),
]
# Those that name a source even without their target. A lone "user" is more often an author.
SOURCES = tuple(dict.fromkeys(name for row, _ in (*LESS_USUAL, *USUAL) for name in row if name != "user"))
IDENTIFIER = re.compile(r"(.*_)?(id|idx|index|key|no|nr|number|row|#)\.?|unnamed:_\d+|_?index_level_\d+_?")
TURN_TEXT = ("content", "value", "text", "utterance")
TRANSLATION = "translation."

_LANGUAGES = {name for alias in locale.locale_alias if len(name := re.split("[^a-z]", alias)[0]) == 2}
_LANGUAGES -= {"id"}  # far more often an identifier than Indonesian
_LANGUAGES |= set(
    re.findall(
        r"\w+",
        """ara ces deu eng fin fra hin ita jpn kor nld pol por ron rus spa swe tha tur ukr vie zho
        arabic bengali chinese czech danish deutsch dutch english finnish french german greek hebrew hindi
        hungarian indonesian italian japanese korean norwegian persian polish portuguese romanian russian
        spanish swahili swedish tamil thai turkish ukrainian urdu vietnamese""",
    )
)
_LANGUAGE_COLUMN = re.compile(
    r"(?:\w+\.|text_|sentence_)?(?:[a-z]{3}_(?:latn|cyrl|arab|deva|han[gst]|jpan|thai|grek|hebr)"
    r"|(?P<language>[a-z]+)(?:_(?!id)[a-z]{2}|_han[st])?)(?:_text|_sentence)?"
)


@lru_cache(maxsize=256)
def normalise(name: str) -> str:
    """Column names match whatever their case, spacing or hyphens."""
    return re.sub(r"[\s_-]+", "_", name.strip()[:200].casefold())


@lru_cache(maxsize=256)
def stem(name: str) -> str:
    """What ref, refs, ref1 and ref_2 have in common."""
    return "summary" if name == "summaries" else re.sub(r"s?_?\d*$", "", name, count=1)


def is_language(name: str) -> bool:
    found = _LANGUAGE_COLUMN.fullmatch(name)
    return found is not None and (found["language"] is None or found["language"] in _LANGUAGES)
