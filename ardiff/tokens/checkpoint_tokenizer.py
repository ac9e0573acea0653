"""A pretrained checkpoint's own tokenizer, behind the interface of ours.

Checkpoints disagree on their special tokens: T5 has no start token, and BART pads with token 1. So our four
come first, and each of the checkpoint's ids is moved up to make room for them. Last come `characters`: those
of a model's training data that the checkpoint would lose. We cut a text at them, and the library splits the
stretches in between, so they work alike for every kind of tokenizer.
"""

import copy
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from ardiff.core.errors import warn
from ardiff.core.text import one_line
from ardiff.reading.examples import Example
from ardiff.tokens.lost_characters import Survives, lost_characters
from ardiff.tokens.tokenizer import SENTENCE_SEPARATOR, Tokenizer

SHIFT = 4
_SOURCE, _TARGET = "text", "text_target"  # as the library calls the sides
_STRANGER = "\U0010fffd"  # in no vocabulary, so it joins no token, and what follows it is inside a word
_CUT = "\0"  # which `one_line` leaves in no text
_SEPARATOR = re.compile(f" *{SENTENCE_SEPARATOR} *")
_PRETRAINING_BLANK = re.compile(r"<(extra_id|mask|unk)(_\d+)?>")
_MOST_NAMED = 20


def _clean(text: str) -> str:
    """No checkpoint knows GLGE's sentence separator, so it is left out."""
    return _SEPARATOR.sub(" ", one_line(text)).strip()


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class CheckpointTokenizer(Tokenizer):
    def __init__(
        self,
        theirs: Any,
        controls: Collection[int] = (),
        characters: str = "",
        prompted: bool = False,
        warns: bool = False,
    ) -> None:
        """`theirs` is a tokenizer of the transformers library. Its `controls` frame a text, and are no text.

        A `prompted` source follows a space. One that `warns` names the characters that it cannot read.
        """
        self._theirs, self._side, self._prompted, self._warns = theirs, _SOURCE, prompted, warns
        self.pad, self.start, self.end, self.mask = range(SHIFT)
        self.unknown = -1 if theirs.unk_token_id is None else theirs.unk_token_id + SHIFT
        # Marian may number its targets by a second, larger vocabulary.
        self.first_character = SHIFT + max(len(theirs), len(getattr(theirs, "target_encoder", ())))
        self._controls = {*controls, theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id} - {None}
        added = {token: piece.content for token, piece in theirs.added_tokens_decoder.items()}
        special = {*theirs.all_special_ids, *(i for i, p in theirs.added_tokens_decoder.items() if p.special)}
        blanks = {i for i, text in added.items() if _PRETRAINING_BLANK.fullmatch(text)}
        blanks = special & {*blanks, theirs.unk_token_id, theirs.mask_token_id}
        self._special = frozenset([*range(SHIFT), *(token + SHIFT for token in self._controls | blanks)])
        # Where a side has the text of one of these tokens, it is spelled out. A typed "</s>" ends nothing.
        spelled = {_SOURCE: self._controls, _TARGET: self._controls | blanks}
        self._spelled = {
            side: re.compile(_any_of(added[i] for i in ids & added.keys())) for side, ids in spelled.items()
        }
        # The other added tokens, such as "<hl>", are marks, and are left whole for the library.
        self._marks = {text for i, text in added.items() if i not in self._controls}
        self._swallowing = {
            token + SHIFT
            for token in special - self._controls - blanks
            if self._ids([added[token] * 2]) == self._ids([f"{added[token]} {added[token]}"])
        }  # the space before them, which writing must put back
        self._spaces = {side: self._space(side) for side in spelled}
        self._set_characters(characters)

    def _set_characters(self, characters: str) -> None:
        self.characters, self.vocab_size = characters, self.first_character + len(characters)
        self._character_ids = {character: i for i, character in enumerate(characters, self.first_character)}
        ours = [" (?= )" if character == " " else re.escape(character) for character in characters]
        marks = _any_of(self._marks - set(characters))
        codes = _any_of(getattr(self._theirs, "supported_language_codes", ()))  # Marian's ">>deu<<"
        self._landmarks = re.compile(f"^(?:{codes})|{marks}|({'|'.join([_CUT, *ours])})")
        self._met, self._doubtful = set(characters), dict[str, bool]()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CheckpointTokenizer)
            and self.characters == other.characters
            and self._theirs.get_vocab() == other._theirs.get_vocab()
        )

    def for_targets(self) -> Self:
        twin = copy.copy(self)
        twin._side = _TARGET
        return twin

    def files(self) -> dict[str, bytes]:
        """The library's own, which do not hold the `characters`."""
        with tempfile.TemporaryDirectory() as scratch:
            self._theirs.save_pretrained(scratch)
            return {
                path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir()) if path.is_file()
            }

    def _ids(self, texts: list[str], side: str = _SOURCE, framed: bool = False) -> list[list[int]]:
        options = {"add_special_tokens": framed, "split_special_tokens": False, "verbose": False}
        return self._theirs(**{side: texts}, **options)["input_ids"] if texts else []

    def _text(self, ids: list[int]) -> str:
        return self._theirs.decode(ids, clean_up_tokenization_spaces=False).strip(" ")

    def _space(self, side: str) -> int | None:
        """Our id of a lone space. WordPiece has none."""
        (ids,), pieces = self._ids([f" {_STRANGER}"], side), self._theirs.tokenize(f" {_STRANGER}")
        return ids[0] + SHIFT if pieces[:1] in (["▁"], ["Ġ"], [" "]) else None

    def their_split(self, text: str) -> list[int]:
        """As the library alone splits and numbers it."""
        return self._ids([text], self._side)[0]

    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the checkpoint puts before and after a text, as it numbers them."""
        bare, (framed,) = self.their_split("a"), self._ids(["a"], self._side, framed=True)
        first = framed.index(bare[0])
        return framed[:first], framed[first + len(bare) :]

    def extended(self, examples: Iterable[Example]) -> Self:
        """A copy with a token for each character of the examples that would be unknown or changed."""
        reads, writes, runs = self._reads, self._writes, False

        def texts() -> Iterator[tuple[str, Survives]]:
            nonlocal runs
            for example in examples:
                targets = list(map(_clean, example.references))
                runs = runs or "  " in "".join(targets)
                yield _clean(example.source), reads
                yield from ((target, writes) for target in targets)

        lost = lost_characters(texts())
        if (runs and (lost or not writes("a  a"))) or (lost and not self._spaces[_TARGET]):
            lost.add(" ")  # for each space of a run but the last, or for a tokenizer that has none
        twin = copy.copy(self)
        twin._set_characters(self.characters + "".join(sorted(lost - set(self.characters))))
        return twin

    def _writes(self, word: str) -> bool:
        (row,) = self.for_targets()._split([f"{word} {word}"])
        return (
            self._written([token for token in row if token not in self._special]).strip(" ")
            == f"{word} {word}"
        )

    def _reads(self, word: str) -> bool:
        """Only targets can be written back, and Marian may know a character on one side alone."""
        (source,), (target,) = self._split([word]), self.for_targets()._split([word])
        return self.unknown not in source and (self.unknown in target or self._writes(word))

    def stand_ins(self) -> list[list[int]]:
        """For each of the `characters`, the library's ids of what it would have read in its place."""
        space = self._spaces[_SOURCE]
        return [[i for i in ids if i + SHIFT != space] for ids in self._ids(list(self.characters))]

    def _parts(self, text: str) -> list[str]:
        """Stretches for the library at the even places. Between them are our characters, and cuts."""
        text = self._spelled[self._side].sub(lambda match: match[0][0] + _CUT + match[0][1:], text)
        parts, done = [], 0
        for match in self._landmarks.finditer(text):
            if match[1]:
                parts += [text[done : match.start()], match[1]]
                done = match.end()
        return [*parts, text[done:]]

    def split(self, texts: Sequence[str]) -> list[list[int]]:
        clean = [_clean(text) for text in texts]
        if self._warns and self._side == _SOURCE:
            self._name_unreadable(clean)
        return self._split(clean)

    def _split(self, clean: list[str]) -> list[list[int]]:
        lead = " " * (self._prompted and self._side == _SOURCE)
        parted = [self._parts(text and lead + text) for text in clean]
        stretches = [
            _STRANGER * bool(place) + part.removesuffix(" ")
            for parts in parted
            for place, part in enumerate(parts[::2])
        ]
        stranger, *rows = self._ids([_STRANGER, *stretches], self._side)
        their_rows = iter(rows)
        return [self._joined(parts, their_rows, len(stranger)) for parts in parted]

    def _joined(self, parts: list[str], their_rows: Iterator[list[int]], skipped: int) -> list[int]:
        theirs = self._spaces[self._side]
        space = [token for token in [theirs or self._character_ids.get(" ")] if token]
        row = space * (len(parts) > 1 and not parts[0] and bool(theirs))  # as before any first word
        for place, part in enumerate(parts):
            if place % 2:
                row += [] if part == _CUT else [self._character_ids[part]]
                continue
            ids = next(their_rows)[skipped if place else 0 :]
            row += space * (not theirs and place > 0 and part.startswith(" ") and bool(ids))
            row += [token + SHIFT for token in ids if token not in self._controls]
            row += space * part.endswith(" ")
        return row

    def _name_unreadable(self, texts: list[str]) -> None:
        """Each character once. One that is unknown alone may still be read in a mark or a whole word."""
        met = set().union(*texts)
        new = sorted(met - self._met - {" "})
        self._met |= met
        for character, row in zip(new, self._split(new), strict=True):
            if character.isprintable() and (self.unknown in row or set(row) <= {self._spaces[_SOURCE]}):
                self._doubtful[character] = self.unknown in row  # or else it is deleted, in any word
        if not (doubtful := met & self._doubtful.keys()):
            return
        words = list({word for text in texts for word in text.split() if doubtful.intersection(word)})
        unread = "".join(
            word for word, row in zip(words, self._split(words), strict=True) if self.unknown in row
        )
        lacking = sorted(each for each in doubtful if each in unread or not self._doubtful[each])
        for character in lacking:
            del self._doubtful[character]
        if lacking:
            named = " ".join(lacking[:_MOST_NAMED]) + " and more" * (len(lacking) > _MOST_NAMED)
            warn(f"the model cannot read or write these characters, as it was never trained on them: {named}")

    def _written(self, row: list[int]) -> str:
        text = ""
        for ours, group in groupby(row, lambda token: token >= self.first_character):
            if ours:
                text += "".join(self.characters[token - self.first_character] for token in group)
                continue
            tokens = list(group)
            stretch = self._stretch(tokens)
            opens = self._theirs.convert_ids_to_tokens(tokens[0] - SHIFT) or ""
            text += " " * (opens.startswith(("▁", "Ġ")) or tokens[0] in self._swallowing) + stretch
            text += " " * (bool(stretch) and tokens[-1] == self._spaces[_TARGET])
        return text

    def _stretch(self, tokens: list[int]) -> str:
        text = self._text([token - SHIFT for token in tokens])
        for token in self._swallowing.intersection(tokens):
            mark = self._theirs.convert_ids_to_tokens(token - SHIFT)
            text = re.sub(f"(?<=[^ ])(?={re.escape(mark)})", " ", text)
        return text

    def decode(self, rows: Iterable[Iterable[int]]) -> list[str]:
        kept = ([token for token in map(int, row) if token not in self._special] for row in rows)
        return [one_line(self._written(row)).strip() for row in kept]

    def continuations(self) -> frozenset[int]:
        """Only families that edit drafts ask, and none of them runs on a checkpoint."""
        return frozenset()
