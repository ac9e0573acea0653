"""Dialogues, in which each reply is the reference for the turns before it."""

from collections.abc import Iterator
from typing import Any

from ardiff.core.errors import UserError
from ardiff.reading.cells import cell_text, make_example
from ardiff.reading.column_names import INSTRUCTIONS, TURN_TEXT, normalise, stem
from ardiff.reading.entries import Fields
from ardiff.reading.examples import Example
from ardiff.reading.joining import is_preamble, source_parts
from ardiff.reading.lists import joined_text
from ardiff.reading.notices import warn_once

_MAX_TURNS = 1_000
_NAMES = ("message", "conversation", "dialog", "dialogue", "turn", "utterance", "chat")
_SPEAKER = ("role", "from", "speaker", "author")
_MODEL = ("assistant", "gpt", "bot", "model", "chatbot")

_Turn = tuple[str, str]  # the speaker and the text


def is_turn(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & _SPEAKER) and bool(value.keys() & TURN_TEXT)


def is_dialogue(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_turn(value[0])


def dialogue_column(record: dict[str, Any]) -> str | None:
    """The one field that holds a list of turns, if there is one."""
    found = [
        name
        for name, value in record.items()
        if is_dialogue(value) or (isinstance(value, list) and stem(normalise(name)) in _NAMES)
    ]
    found = [name for name in found if not is_preamble(normalise(name))] or found
    return found[0] if len(found) == 1 else None


def replies(turns: Any, beside: Fields, where: str, origin: object) -> Iterator[Example]:
    """An example for each of the assistant's turns or, between people, for each turn but the first."""
    spoken = _spoken(turns, where)
    answering, preamble = _answering(spoken), _preamble(beside, spoken, where)
    if not answering:
        warn_once(
            f"{origin} holds dialogues: taking each turn but the first as a target, and all the turns before "
            "it as its source. To pair them otherwise, write source and target columns."
        )
    for position, (speaker, text) in enumerate(spoken):
        if (speaker in answering or not answering) and (position or (preamble and speaker in _MODEL)):
            yield _example([*preamble, *spoken[:position]], text, where)


def last_request(turns: Any, beside: Fields, where: str) -> Example:
    """What is to be answered: the whole dialogue, without the assistant's turn if that ends it."""
    spoken = _spoken(turns, where)
    preamble = _preamble(beside, spoken, where)
    answered = bool(spoken) and spoken[-1][0] in _answering(spoken)
    return _example([*preamble, *(spoken[:-1] if answered else spoken)] if spoken else [], "", where)


def _example(before: list[_Turn], reply: str, where: str) -> Example:
    source = "\n".join(text for _, text in before if text)
    return make_example(cell_text(source, "the dialogue", where), [reply], keeps_end=True)


def _spoken(turns: Any, where: str) -> list[_Turn]:
    if not isinstance(turns, list) or len(turns) > _MAX_TURNS:
        raise UserError(
            f"{where}: a dialogue should be a list of at most {_MAX_TURNS:,} turns. Mend the row."
        )
    return [_turn(turn, where) for turn in turns]


def _answering(spoken: list[_Turn]) -> tuple[str, ...]:
    """The model's names, or none between people."""
    speakers = {speaker for speaker, _ in spoken}
    if speakers & {*_MODEL}:
        return _MODEL
    # Some data sets call the side that answers "system"; elsewhere that is a preamble.
    return ("system",) if speakers & {"user", "human"} else ()


def _preamble(beside: Fields, spoken: list[_Turn], where: str) -> list[_Turn]:
    """The record's system prompt, instruction and context, unless they are turns already."""
    named = {normalise(name): value for name, value in beside}
    names = source_parts("", tuple(name for name in named if is_preamble(name) or name in INSTRUCTIONS))
    texts = (joined_text(named[name], name, where) for name in names)
    return [("", text) for text in texts if text and all(text != said for _, said in spoken)]


def _turn(turn: Any, where: str) -> _Turn:
    if not isinstance(turn, dict):
        return "", cell_text(turn, "a turn", where).strip()
    if not turn.keys() & {*TURN_TEXT, *_SPEAKER}:
        raise UserError(f'{where}: a turn has no text. Write each as {{"role": "...", "content": "..."}}.')
    speaker, text = (next((turn[key] for key in keys if key in turn), None) for keys in (_SPEAKER, TURN_TEXT))
    parts = text if isinstance(text, list) else [text]  # [{"type": "text", "text": "..."}]
    texts = (cell_text(p.get("text", p) if isinstance(p, dict) else p, "a turn", where) for p in parts)
    return cell_text(speaker, "a speaker", where).lower(), " ".join(texts).strip()
