"""Every candidate decoded so far, so that a killed decode resumes and a wider sweep adds only what is new."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path

from tqdm import tqdm

from ardiff.core.errors import UserError
from ardiff.decoding.candidates import CandidateMaker, Pool
from ardiff.nn.devices import describe
from ardiff.results.provenance import Provenance, here

_TABLE = "CREATE TABLE IF NOT EXISTS pools (source TEXT PRIMARY KEY, k INT, seconds REAL, candidates TEXT)"


class Journal:
    """The pools of one model and one request, by source text. Several processes may fill it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                database.execute(_TABLE)
                database.execute("CREATE TABLE IF NOT EXISTS provenance (json TEXT PRIMARY KEY)")
                database.execute("CREATE TABLE IF NOT EXISTS passes (source TEXT PRIMARY KEY, counts TEXT)")
                yield database
        except sqlite3.Error as error:
            remedy = "Free some disk space or, if the file is damaged, delete it; then run the command again."
            raise UserError(f"{self.path}: {error}. {remedy}") from None

    def sizes(self) -> dict[str, int]:
        """How many candidates each source has."""
        with self._open() as database:
            return dict(database.execute("SELECT source, k FROM pools"))

    def has(self, sources: Sequence[str], k: int) -> bool:
        sizes = self.sizes()
        return all(sizes.get(source, 0) >= k for source in sources)

    def extend(self, pools: dict[str, Pool], first: int, seconds_each: float, made: Provenance) -> None:
        """Add the candidates numbered from `first`, for all of these sources or for none."""
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute("INSERT OR IGNORE INTO provenance VALUES (?)", (made.model_dump_json(),))
            for source, (new, passes) in pools.items():
                seconds, old = self._read(database, source)
                if first <= len(old) < first + len(new):  # else another process got here first
                    pool = old[:first] + new
                    row = source, len(pool), seconds + seconds_each, json.dumps(pool)
                    database.execute("REPLACE INTO pools VALUES (?, ?, ?, ?)", row)
                    if passes:
                        counts = json.dumps(self._passes(database, source)[:first] + passes)
                        database.execute("REPLACE INTO passes VALUES (?, ?)", (source, counts))

    def pools(self, sources: Sequence[str], k: int) -> Iterator[list[str]]:
        with self._open() as database:
            yield from (self._read(database, source)[1][:k] for source in sources)

    def seconds(self, sources: Sequence[str], k: int) -> float:
        """The time that k candidates for each source took, pro rata where it has more."""
        with self._open() as database:
            rates = dict(database.execute("SELECT source, seconds / k FROM pools"))
        return k * sum(rates[source] for source in sources)

    def passes(self, sources: Sequence[str], k: int) -> list[float]:
        """The mean passes of each of the first k candidates. Empty if the sampler does not count them."""
        with self._open() as database:
            counts = [self._passes(database, source)[:k] for source in sources]
        return [sum(column) / len(sources) for column in zip_longest(*counts, fillvalue=0)]

    def provenance(self) -> list[Provenance]:
        """Of each process that has added candidates."""
        with self._open() as database:
            rows = database.execute("SELECT json FROM provenance ORDER BY json")
            return [Provenance.model_validate_json(row) for (row,) in rows]

    @staticmethod
    def _read(database: sqlite3.Connection, source: str) -> tuple[float, list[str]]:
        row = database.execute("SELECT seconds, candidates FROM pools WHERE source = ?", (source,)).fetchone()
        return (row[0], json.loads(row[1])) if row else (0.0, [])

    @staticmethod
    def _passes(database: sqlite3.Connection, source: str) -> list[float]:
        row = database.execute("SELECT counts FROM passes WHERE source = ?", (source,)).fetchone()
        return json.loads(row[0]) if row else []


def fill(
    journal: Journal,
    maker: CandidateMaker,
    sources: Sequence[str],
    k: int,
    label: str,
    rank: int,
    shards: int,
) -> None:
    """Decode this shard's missing candidates. The windows do not depend on the number of shards."""
    by_length = sorted(set(sources), key=lambda source: (-len(source), source))
    size, have = maker.window(k), journal.sizes()
    windows = [by_length[first : first + size] for first in range(0, len(by_length), size)][rank::shards]
    missing = sum(max(0, k - have.get(source, 0)) for window in windows for source in window)
    with tqdm(
        desc=label, total=missing, unit=" candidates", mininterval=2, disable=rank > 0 or not missing
    ) as bar:
        for window in windows:
            for first in sorted({have.get(source, 0) for source in window} & set(range(k))):
                alike = [source for source in window if have.get(source, 0) == first]
                began = time.perf_counter()
                pools = dict(zip(alike, maker.counted_pools(alike, range(first, k)), strict=True))
                seconds = (time.perf_counter() - began) / len(alike)
                journal.extend(pools, first, seconds, here(describe(maker.model.device)))
                bar.update(len(alike) * (k - first))
