"""Text that an output must keep: fixed pieces with gaps between them. A prefix has one gap, at its end."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.models.architecture import Architecture
from ardiff.tokens.tokenizer import Tokenizer

_GAP = re.compile(r"_{3,}(?:\s+_{3,})*")
# In an alignment, replacing a token costs 1. Adding or dropping one costs more, so that the draft's length
# is kept where nothing speaks against it, and the last cost makes the gaps even where nothing else decides.
_RESIZING, _UNEVENNESS = 1.25, 1e-6


def _after_gap(piece: str, tokenizer: Tokenizer) -> list[int]:
    """A tokenizer puts a space before a text, which would turn `___.` into `___ .`."""
    stand_in = "a" if piece[:1].isdigit() else "0"  # of another kind, so that no token joins the two
    alone, joined = tokenizer.split([stand_in, stand_in + piece])
    return joined[len(alone) :]


class Template(NamedTuple):
    pieces: list[list[int]]  # the first and the last may be empty

    @classmethod
    def read(
        cls, text: str, is_prefix: bool, tokenizer: Tokenizer, architecture: Architecture, name: str
    ) -> Self:
        """A blank text fixes nothing."""
        if not isinstance(text, str) or len(text) > MAX_LINE_CHARACTERS:
            raise UserError(f"{name} must be text of at most {MAX_LINE_CHARACTERS:,} characters.")
        text = text.lower() if architecture.lowercase else text
        first, *others = [text, ""] if is_prefix or not text.strip() else _GAP.split(text)
        if not others:
            raise UserError(f"{name} has no gap. Write ___ wherever the model may write.")
        template = cls([*tokenizer.split([first]), *(_after_gap(piece, tokenizer) for piece in others)])
        if any(tokenizer.unknown in piece for piece in template.pieces):
            raise UserError(f"{name} has a character that the model's tokenizer lacks. Remove it.")
        needed, room = template.fixed + len(others) - template.open_ended, architecture.target_length - 2
        if needed > room:
            raise UserError(f"{name} takes {needed} tokens, but the model writes at most {room}. Shorten it.")
        return template

    @property
    def fixed(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def open_ended(self) -> bool:
        return not self.pieces[-1]

    @property
    def is_prefix(self) -> bool:
        return len(self.pieces) == 2 and self.open_ended

    def gap_lengths(self, draft: Sequence[int]) -> list[int]:
        """How many tokens of a freely written draft each gap takes, when the pieces are aligned with it.

        A gap takes at least one, unless it ends the text.
        """
        # By the number of the draft's tokens used so far: the least cost, and its gaps' lengths.
        best: list[tuple[float, list[int]]] = [(used * _RESIZING, []) for used in range(len(draft) + 1)]
        for number, piece in enumerate(self.pieces):
            if number:
                fewest = int(bool(piece) or number < len(self.pieces) - 1)
                best = [
                    min(
                        (cost + _RESIZING * (n < fewest) + _UNEVENNESS * n * n, [*gaps, max(n, fewest)])
                        for n, (cost, gaps) in enumerate(best[used::-1])
                    )
                    for used in range(len(best))
                ]
            for token in piece:
                before, best = best, [(cost + _RESIZING, gaps) for cost, gaps in best]
                for used, drafted in enumerate(draft):
                    paired = before[used][0] + (token != drafted), before[used][1]
                    best[used + 1] = min(best[used + 1], paired, (best[used][0] + _RESIZING, best[used][1]))
        return best[-1][1]

    def laid_out(self, draft: Sequence[int], room: int, mask: int) -> list[int]:
        """At most `room` tokens: the pieces, with masks for the gaps."""
        gaps = self.gap_lengths(draft)
        for _ in range(self.fixed + sum(gaps) - room):
            gaps[max(reversed(range(len(gaps))), key=gaps.__getitem__)] -= 1
        filled = ([mask] * gap + piece for gap, piece in zip([0, *gaps], self.pieces, strict=True))
        return [token for part in filled for token in part]
