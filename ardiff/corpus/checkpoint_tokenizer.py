"""A pretrained checkpoint's own tokenizer, behind the interface of ours.

Checkpoints disagree on their special tokens: T5 has no start token, and BART pads with token 1. So our four
come first, and each of the checkpoint's ids is moved up to make room for them.
"""

import copy
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from ardiff.core.text import one_line
from ardiff.corpus.tokenizer import SENTENCE_SEPARATOR, Tokenizer

SHIFT = 4


class CheckpointTokenizer(Tokenizer):
    def __init__(self, theirs: Any) -> None:
        """`theirs` is a tokenizer of the transformers library."""
        self._theirs, self._side = theirs, "text"
        self.pad, self.start, self.end, self.mask = range(SHIFT)
        self.unknown = -1 if theirs.unk_token_id is None else theirs.unk_token_id + SHIFT
        self.vocab_size = len(theirs) + SHIFT
        added = (token for token, piece in theirs.added_tokens_decoder.items() if piece.special)
        special = (token + SHIFT for token in (*theirs.all_special_ids, *added))
        self._special = frozenset([*range(SHIFT), *special])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CheckpointTokenizer) and self._theirs.get_vocab() == other._theirs.get_vocab()
        )

    def for_targets(self) -> Self:
        twin = copy.copy(self)
        twin._side = "text_target"
        return twin

    def files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as scratch:
            self._theirs.save_pretrained(scratch)
            return {
                path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir()) if path.is_file()
            }

    def _ids(self, texts: list[str], framed: bool) -> list[list[int]]:
        options = {"add_special_tokens": framed, "split_special_tokens": True, "verbose": False}
        return self._theirs(**{self._side: texts}, **options)["input_ids"] if texts else []

    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the checkpoint puts before and after a text, as it numbers them."""
        (bare,), (framed,) = self._ids(["a"], False), self._ids(["a"], True)
        first = framed.index(bare[0])
        return framed[:first], framed[first + len(bare) :]

    def split(self, texts: Sequence[str]) -> list[list[int]]:
        """No checkpoint knows GLGE's sentence separator, so it is left out."""
        clean = [" ".join(one_line(text).replace(SENTENCE_SEPARATOR, " ").split()) for text in texts]
        # A vocabulary may list a special token as an ordinary piece too, and a typed "</s>" must end nothing.
        ends = {self._theirs.eos_token_id, self._theirs.pad_token_id}
        return [[token + SHIFT for token in row if token not in ends] for row in self._ids(clean, False)]

    def decode(self, rows: Iterable[Iterable[int]]) -> list[str]:
        kept = ([token - SHIFT for token in map(int, row) if token not in self._special] for row in rows)
        return [
            one_line(self._theirs.decode(row, clean_up_tokenization_spaces=False)).strip() for row in kept
        ]

    def piece(self, token: int) -> str:
        return "" if token in self._special else one_line(self._theirs.decode([token - SHIFT]))

    def continuations(self) -> frozenset[int]:
        """Only families that edit drafts ask, and none of them runs on a checkpoint."""
        return frozenset()
