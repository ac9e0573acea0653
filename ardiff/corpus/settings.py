"""Which data an experiment uses."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ardiff.core.limits import MAX_SEED
from ardiff.core.settings import Settings

_WITH_SAMPLES = ("iwslt14-de-en", "iwslt14-en-de", "xsum", "cnndm")


def _expand(name: str) -> Path:
    if "\0" in name:
        raise ValueError(f"{name!r} holds a NUL character. Put the path in single quotes, or in none.")
    try:
        return Path(name).expanduser() if name.startswith("~") else Path(name)
    except RuntimeError:
        raise ValueError(
            f"{name} starts in a home folder that does not exist. "
            f"Write ~/{name[1:].lstrip('/')} for your own, or ./{name} if the name starts with a tilde."
        ) from None


class Limit(Settings):
    """The most examples to keep of each split, from its start."""

    train: int | None = Field(default=None, ge=1)
    valid: int | None = Field(default=None, ge=1)
    test: int | None = Field(default=None, ge=1)


class GrammarSettings(Settings):
    """The sizes of the generated corpus, and its seed."""

    train: int = Field(default=20_000, ge=1, le=1_000_000)
    valid: int = Field(default=200, ge=1, le=100_000)
    test: int = Field(default=300, ge=1, le=100_000)
    seed: int = Field(default=0, ge=0, le=MAX_SEED)


class CorpusSettings(Settings):
    name: Literal[
        "grammar", "files", "multi30k", "iwslt14-de-en", "iwslt14-en-de", "xsum", "cnndm", "commongen"
    ] = "grammar"
    lowercase: bool = False
    # For `files`: a table or its shards, or parallel text as [sources, references, more references...].
    train: str | list[str] | None = None
    valid: str | list[str] | None = None
    test: str | list[str] | None = None
    tests: dict[str, str | list[str]] = {}  # further test sets, by name; for any corpus
    source_column: str | None = None
    target_column: str | None = None
    merge_references: bool | None = None  # of valid and test rows with one source; None, if many rows repeat
    limit: Limit | None = None
    sample: bool = False  # cut all three splits from a small local sample, for a smoke run
    part: bool = False  # take the user's folder <data set>-part if there is one, and else the whole data set
    grammar: GrammarSettings = GrammarSettings()

    def paths(self, split: str) -> list[Path]:
        """The user's files for one split; none if it is to be split off train."""
        given = (self.tests[split.partition("-")[2]] if "-" in split else getattr(self, split)) or []
        return [_expand(name) for name in ([given] if isinstance(given, str) else given)]

    @property
    def further_splits(self) -> list[str]:
        return [f"test-{name}" for name in self.tests]

    def input_files(self) -> list[Path]:
        """Each of the user's own files, once."""
        splits = "train", "valid", "test", *self.further_splits
        return list(dict.fromkeys(path for split in splits for path in self.paths(split)))

    @field_validator("tests")
    @classmethod
    def _check_tests(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name, paths in given.items():
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", name) or name in ("valid", "test"):
                raise ValueError(
                    f"'{name}' cannot name a test set. Use up to 32 small letters, digits, '-' and '_', "
                    "and neither 'valid' nor 'test'."
                )
            cls._check_paths(paths)
        return given

    @field_validator("train", "valid", "test", mode="before")
    @classmethod
    def _check_paths(cls, given: Any) -> Any:
        names = given if isinstance(given, list) else [given]
        if given is not None and not (names and all(name and isinstance(name, str) for name in names)):
            raise ValueError(f"should be a path, or [source path, target path], not {given!r}.")
        for name in filter(None, names):
            _expand(name)
        return given

    @field_validator("source_column", "target_column", mode="before")
    @classmethod
    def _accept_positions(cls, given: Any) -> Any:
        return str(given) if type(given) is int else given

    @model_validator(mode="after")
    def _check_keys_suit_name(self) -> Self:
        if self.name == "files" and not self.train:
            raise ValueError("'train' is missing. Give a path, or [source path, target path].")
        for key in ("train", "valid", "test", "source_column", "target_column", "merge_references"):
            if self.name != "files" and getattr(self, key) is not None:
                raise ValueError(f"'{key}' does not apply to {self.name}. Remove it, or set name: files.")
        for key in ("sample", "part"):
            if getattr(self, key) and self.name not in _WITH_SAMPLES:
                raise ValueError(f"'{key}' applies only to {', '.join(_WITH_SAMPLES)}. Use 'limit' instead.")
        return self
