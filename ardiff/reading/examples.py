"""The unit of data, and the prepared splits that hold it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ardiff.core.errors import UserError

SPLITS = ("train", "valid", "test")
LEAKED = "source_that_is_scored_too"  # a reason to drop a training example


@dataclass(frozen=True, slots=True)
class Example:
    source: str
    references: list[str]
    # What matters most stands last, as in a dialogue, so a source that is too long must lose its start.
    keeps_end: bool = field(default=False, compare=False)

    def to_json(self) -> str:
        """One line of a prepared split. Unicode's own line breaks are escaped, so no reader splits it."""
        line = json.dumps({"source": self.source, "references": self.references}, ensure_ascii=False)
        return line.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def read_split(folder: Path, split: str) -> Iterator[Example]:
    """Stream the examples that the prepare stage wrote to `folder`."""
    path = folder / f"{split}.jsonl"
    if not path.is_file():
        raise UserError(f"{path} does not exist. Run `dvc repro prepare` to make it.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                example = Example(**json.loads(line))
            except (ValueError, TypeError):
                raise UserError(f"{path}, line {number}: damaged. Run `dvc repro --force prepare`.") from None
            yield example
