"""Training pairs on disk: every token in one flat file, and a table of where each text lies in it."""

from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ardiff.core.errors import UserError
from ardiff.core.files import atomic, read_versioned

FORMAT = 1
_ROWS_AT_ONCE = 4096


def token_type(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 2**16 else "<u4"


def write_pairs(
    folder: Path, examples: Iterable[tuple[list[int], Sequence[list[int]]]], vocab_size: int
) -> int:
    """Store one pair for each target of each (source, targets), and return how many that makes."""
    spans = array("q")
    written = 0
    with atomic(folder / "tokens.bin") as scratch, scratch.open("wb") as tokens:
        for source, targets in examples:
            source_span = (written, len(source))
            row = list(source)
            for target in targets:
                spans.extend((*source_span, written + len(row), len(target)))
                row += target
            tokens.write(np.array(row, token_type(vocab_size)).tobytes())
            written += len(row)
    with atomic(folder / "spans.npy") as scratch, scratch.open("wb") as table:
        np.save(table, np.array(spans, np.int64).reshape(-1, 4))
    return len(spans) // 4


class TokenPairs:
    """The pairs that the tokenize stage wrote to `folder`, memory-mapped."""

    def __init__(self, folder: Path) -> None:
        summary = read_versioned(folder / "summary.json", FORMAT)
        try:
            self._tokens = np.memmap(folder / "tokens.bin", token_type(summary["vocab_size"]), mode="r")
            spans = np.load(folder / "spans.npy", allow_pickle=False)
            self._source_starts, self.source_lengths, self._target_starts, self.target_lengths = spans.T
            intact = self._target_starts[-1] + self.target_lengths[-1] == len(self._tokens)
        except (ValueError, EOFError, LookupError):
            intact = False
        if not intact:
            raise UserError(f"the token arrays in {folder} are damaged. Run `dvc repro --force tokenize`.")

    def __len__(self) -> int:
        return len(self.source_lengths)

    def padded(self, indices: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The sources and the targets of these pairs, each padded with 0 to its longest row."""
        rows = np.asarray(indices, dtype=np.int64)
        return (
            self._gather(self._source_starts[rows], self.source_lengths[rows]),
            self._gather(self._target_starts[rows], self.target_lengths[rows]),
        )

    def target_tokens(self) -> NDArray[np.int64]:
        """The distinct tokens of all targets."""
        parts = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(self), _ROWS_AT_ONCE))
        found = [np.unique(self._gather(self._target_starts[p], self.target_lengths[p])) for p in parts]
        return np.unique(np.concatenate(found))

    def _gather(self, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        columns = np.arange(lengths.max(initial=0))
        inside = columns < lengths[:, None]
        padded = np.zeros(inside.shape, np.int64)
        padded[inside] = self._tokens[(starts[:, None] + columns)[inside]]
        return padded
