"""A list where a text is expected: the text's sentences or, in a target, several references."""

import re
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.cells import cell_text
from ardiff.reading.column_names import CONCEPTS, INSTRUCTIONS, MEANINGS, TURN_TEXT

_SEVERAL = re.compile(
    r"(?:^|[_.])(?:(?:ref|reference|target|tgt|trg|output|answer|response|completion|translation|scene"
    r"|abstract|caption|paraphrase|alternative)s|summaries)(?:$|[_.\d])"
)
_SUMMARY = re.compile("summary|abstract|highlight")
_ONE_OF_SEVERAL = ("ref", "reference", "human_reference", "scene", "answer")
_SENTENCE_END = re.compile(r"""[.!?।؟]["'”»)]*\s+\S|[。！？].|\n+.""")
_LONGEST_SENTENCE = 400  # characters, for text without punctuation
_DEEPEST = 4


def joined_text(value: Any, column: str, where: str, depth: int = 0) -> str:
    """A text, or a list of its sentences, or of turns and passages such as {"text": "..."}."""
    if isinstance(value, dict) and (keys := [key for key in TURN_TEXT if key in value]) and depth < _DEEPEST:
        return joined_text(value[keys[0]], column, where, depth + 1)
    if isinstance(value, list) and depth < _DEEPEST:
        between = "\n" if value and isinstance(value[0], dict) else " "
        value = between.join(filter(None, (joined_text(item, column, where, depth + 1) for item in value)))
    return cell_text(value, column, where).strip()


def are_references(items: list[Any], column: str, source: Any, source_column: str, where: str) -> bool:
    """Whether a target's `items` are alternatives, as its name or else the source's value shows."""
    if _SEVERAL.search(column) or source_column in (*CONCEPTS, *MEANINGS):
        return True
    if _SUMMARY.search(column) or isinstance(source, list):
        return False
    if column in _ONE_OF_SEVERAL:
        return True
    # An item that has as many sentences as the source is a whole translation. A reply has any length.
    longest = max(_sentences(joined_text(item, column, where)) for item in items)
    if source_column not in (*INSTRUCTIONS, "prompt") and longest >= _sentences(str(source)):
        return True
    raise UserError(
        f"{where}: the list in '{column}' may be several references, or the sentences of one. "
        "Rename the column to 'references' to keep them apart, or to 'summary' to join them."
    )


def _sentences(text: str) -> int:
    return max(1 + len(_SENTENCE_END.findall(text.strip())), len(text) // _LONGEST_SENTENCE)
