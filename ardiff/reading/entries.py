"""What the readers of tables yield: each row as the file holds it, with the examples that it gives."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ardiff.reading.examples import Example

# A record's fields in order. A name may repeat.
Fields = Sequence[tuple[str, Any]]


class Entry(NamedTuple):
    fields: Fields
    examples: Sequence[Example] = ()  # none in a blank row, and several in a dialogue


class Heading(NamedTuple):
    """What stands above the rows of a CSV file or a sheet."""

    names: Sequence[str]
    is_written: bool  # or else the names are only the columns' positions
    titles: Sequence[Sequence[Any]] = ()
    delimiter: str = ","


Entries = Iterator[Entry | Heading]
