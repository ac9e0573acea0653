"""From examples to the token rows that a model trains on, with a count of what the lengths cut."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ardiff.reading.examples import Example
from ardiff.tokens.source_form import SourceForm
from ardiff.tokens.tokenizer import Tokenizer

_BATCH, _PLAINEST = 256, SourceForm()


def encoded(
    examples: Iterable[Example],
    tokenizer: Tokenizer,
    source_length: int,
    target_length: int,
    form: SourceForm = _PLAINEST,
    tally: Counter[str] | None = None,
) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Each source with its targets. `tally` counts each side's texts, those cut, and the unknown tokens."""
    stream, for_targets = iter(examples), tokenizer.for_targets()
    while batch := list(islice(stream, _BATCH)):
        whole = tokenizer.split([form.plain(example.source) for example in batch])
        sources = tokenizer.wrap(whole, source_length, form.keeps_end)
        targets = for_targets.encode([text for each in batch for text in each.references], target_length)
        if tally is not None:
            for side, (rows, cut) in {"sources": sources, "targets": targets}.items():
                tally.update({side: len(rows), f"{side}_cut": cut})
                unknown = sum(row.count(tokenizer.unknown) for row in rows)
                tally.update(tokens=sum(len(row) - 2 for row in rows), unknown=unknown)
        in_turn = iter(targets[0])
        for source, example in zip(sources[0], batch, strict=True):
            yield source, list(islice(in_turn, len(example.references)))
