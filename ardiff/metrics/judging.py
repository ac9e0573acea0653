"""Where pretrained networks judge texts, and what they have found. No text is judged twice."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ardiff.core.errors import UserError
from ardiff.core.files import hash_values

_SAVED_EVERY = 128  # items, so that an interruption loses little

Item = tuple[str, ...]  # the texts that are judged together
Judge = Callable[[Sequence[Item], str], list[list[float]]]  # from items and a device, a row for each item

_place: ContextVar[tuple[str, Path | None]] = ContextVar("place", default=("auto", None))


@contextmanager
def judging_on(device: str, record: Path) -> Iterator[None]:
    """Outside such a block, networks run on the best device, and no finding outlasts its call."""
    token = _place.set((device, record))
    try:
        yield
    finally:
        _place.reset(token)


@contextmanager
def _opened(record: Path | None) -> Iterator[sqlite3.Connection]:
    if record:
        record.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(record or ":memory:", timeout=60)) as store:
            store.execute("create table if not exists found (key text primary key, row text) without rowid")
            yield store
    except sqlite3.DatabaseError as error:
        raise UserError(f"{record} cannot be used ({error}). Delete it; it only saves time.") from None


def judged(items: Sequence[Item], judge: Judge, identity: str, label: str) -> np.ndarray:
    """[items, numbers]. `identity` stands for all that decides a row besides its item."""
    device, record = _place.get()
    keys = {item: hash_values(identity, item) for item in items}
    with _opened(record) as store:
        stored = {
            item: store.execute("select row from found where key = ?", [keys[item]]).fetchone()
            for item in keys
        }
        rows = {item: json.loads(row[0]) for item, row in stored.items() if row}
        # By length, so that a pass holds little padding.
        new = sorted(keys.keys() - rows.keys(), key=lambda item: (len(item[0]), item))
        with tqdm(total=len(new), desc=label, unit=" texts", delay=5, leave=False) as progress:
            for start in range(0, len(new), _SAVED_EVERY):
                some = new[start : start + _SAVED_EVERY]
                rows |= zip(some, judge(some, device), strict=True)
                with store:
                    found = [(keys[item], json.dumps(rows[item])) for item in some]
                    store.executemany("insert or ignore into found values (?, ?)", found)
                progress.update(len(some))
    return np.array([rows[item] for item in items], np.float64)
