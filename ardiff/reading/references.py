"""Tables with one row per reference, which must be scored with one example per source."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ardiff.reading.examples import Example

# Sentences such as "Thank you." recur in any test set, and published scores count each occurrence.
_DELIBERATE_SHARE = 0.1


def merge_references(examples: Iterable[Example], merge: bool | None) -> tuple[list[Example], str]:
    """The examples, with equal sources merged if `merge` says so or, for None, if many rows repeat one.

    The second value tells the user what was done, and is blank if there was nothing to decide.
    """
    rows = list(examples)
    references: dict[str, dict[str, None]] = {}
    for row in rows:
        references.setdefault(row.source, {}).update(dict.fromkeys(filter(None, row.references)))
    counts = Counter(row.source for row in rows if row.source)
    differing = {row.source for row in rows if {*row.references} - {""} != references[row.source].keys()}
    shared = sum(counts[source] for source in differing)
    if merge is False or not (shared or merge):
        return rows, ""
    if merge is None and shared < _DELIBERATE_SHARE * len(rows):
        return rows, (
            f"{shared:,} rows share a source with another row, and stay separate examples. "
            "To make them one example with several references, set merge_references: true under corpus."
        )
    merged = [
        replace(row, references=list(references[row.source]) or [""]) if row.source else row
        for row in rows
        if not row.source or counts.pop(row.source, 0)  # only a source's first row still has a count
    ]
    return merged, (
        f"{len(rows):,} rows became {len(merged):,} examples, as rows with one source hold its references. "
        "To keep them apart, set merge_references: false under corpus."
    )
