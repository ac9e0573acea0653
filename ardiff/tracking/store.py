"""Keeping the local `mlflow.db` usable through kills, races and moves."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from ardiff.core.errors import UserError

DATABASE, ARTIFACTS = "mlflow.db", "mlruns"
HOME_TAG = "ardiff_home"
_QUIET_SECONDS = 5
# The tables and columns that hold the places of files.
_LOGGED = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
]
_REGISTERED = [("model_versions", "source"), ("model_versions", "storage_location")]


def ready_store(home: Path, create: Callable[[str], object]) -> str:
    """The URI of the folder's store. `create` makes MLflow's tables at a URI."""
    path = home / DATABASE
    with FileLock(home / f"{DATABASE}.lock"):
        try:
            # `mlflow ui` may be making the tables at this moment, and it takes no lock.
            while (
                not _is_whole(path)
                and path.exists()
                and 0 <= time.time() - path.stat().st_mtime < _QUIET_SECONDS
            ):
                time.sleep(0.5)
            if not _is_whole(path):
                _create(path, create)
            _follow_move(path, home.resolve().as_uri())
        except sqlite3.Error as error:
            raise UserError(
                f"{path} cannot be used ({error}). Free some disk space, or move it away."
            ) from None
    return _uri(path)


def _uri(path: Path) -> str:
    return f"sqlite:///{os.path.relpath(path)}"  # relative, as a folder's name may not be valid in a URI


def _is_whole(path: Path) -> bool:
    """The default experiment is the last thing that MLflow makes, so a store without one holds no runs."""
    if not path.exists():
        return False
    with closing(sqlite3.connect(path, timeout=60)) as database:
        has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        return bool(has_table and database.execute("SELECT 1 FROM experiments").fetchone())


def _create(path: Path, create: Callable[[str], object]) -> None:
    """Under another name: a store whose making was cut short can never be opened."""
    for abandoned in path.parent.glob(f"{DATABASE}.new*"):
        abandoned.unlink()
    scratch = path.with_name(f"{DATABASE}.new")
    create(_uri(scratch))
    if _is_whole(path):  # a UI started meanwhile and has this one open
        scratch.unlink()
    else:
        scratch.replace(path)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """For the places of files. MLflow stores them as absolute paths, and has no call that changes them."""
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database


def _rebase(database: sqlite3.Connection, columns: Iterable[tuple[str, str]], old: str, new: str) -> None:
    for table, column in columns:
        within = f"instr({column} || '/', ?2 || '/') = 1"
        database.execute(
            f"UPDATE {table} SET {column} = ?1 || substr({column}, length(?2) + 1) WHERE {within}", (new, old)
        )


def move_logged_model(path: Path, model_id: str, location: str) -> None:
    with _opened(path) as database:
        change = "UPDATE logged_models SET artifact_location = ? WHERE model_id = ?"
        database.execute(change, (location, model_id))


def is_registered(path: Path, location: str) -> bool:
    with _opened(path) as database:
        versions = database.execute("SELECT 1 FROM model_versions WHERE storage_location = ?", (location,))
        return bool(versions.fetchone())


def move_registered(path: Path, old: str, new: str) -> None:
    with _opened(path) as database:
        _rebase(database, _REGISTERED, old, new)


def _follow_move(path: Path, home: str) -> None:
    with _opened(path) as database:
        stale = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old,) in database.execute(stale, (HOME_TAG, home)).fetchall():
            _rebase(database, _LOGGED + _REGISTERED, f"{old}/{ARTIFACTS}", f"{home}/{ARTIFACTS}")
        database.execute(
            "UPDATE experiment_tags SET value = ?1 WHERE key = ?2 AND value != ?1", (home, HOME_TAG)
        )
