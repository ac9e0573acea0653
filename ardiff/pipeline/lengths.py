"""Lengths that params.yaml leaves unset are fitted to the data, so that only a chosen one cuts a text.

A model's shape is fixed in the plan, before any stage runs. So the plan prepares such data itself, and
remembers what it measured.
"""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from ardiff.core.code import files_reached, hash_code
from ardiff.core.files import hash_values, read_json, write_json
from ardiff.core.limits import MAX_TOKENS
from ardiff.corpus.prepare import prepare
from ardiff.pipeline.checks import hash_inputs
from ardiff.pipeline.params import DatasetEntry
from ardiff.pipeline.workspace import work_folder
from ardiff.reading.examples import Example, read_split
from ardiff.tokens.encoding import encoded
from ardiff.tokens.learning import learn_reading
from ardiff.tokens.settings import LEAST_FITTED, TokenizerSettings
from ardiff.tokens.tokenizer import Tokenizer

_KEYS = "source_length", "target_length"
TokenizerFor = Callable[[Iterable[Example]], Tokenizer]  # from the training examples


def fitted_to_data(name: str, dataset: DatasetEntry) -> TokenizerSettings:
    """The data set's tokenizer settings, with both lengths filled in."""
    if not (unset := [key for key in _KEYS if key not in dataset.tokenizer.model_fields_set]):
        return dataset.tokenizer
    longest = _longest(name, dataset, dataset.tokenizer.model_copy(update=dict.fromkeys(_KEYS, MAX_TOKENS)))
    return dataset.tokenizer.model_copy(update={key: max(longest[key], LEAST_FITTED[key]) for key in unset})


def fitted_to_checkpoint(
    name: str, dataset: DatasetEntry, theirs: TokenizerFor, identity: Any
) -> dict[str, int]:
    """A checkpoint splits text otherwise, and must still hold every text that the data set's lengths hold."""
    longest = _longest(name, dataset, dataset.tokenizer, theirs, identity)
    return {key: max(longest[key], getattr(dataset.tokenizer, key)) for key in _KEYS}


def _longest(
    name: str,
    dataset: DatasetEntry,
    ours: TokenizerSettings,
    theirs: TokenizerFor | None = None,
    identity: Any = None,
) -> dict[str, int]:
    """Of the training texts that `ours` holds whole, the most tokens that a side has."""
    key = hash_values(
        dataset.corpus.model_dump(),
        hash_inputs(dataset.corpus.input_files(), f"datasets.{name}.corpus"),
        ours.model_dump(),
        identity,
        [hash_code(path) for path in files_reached([__name__], Path()).values()],
    )
    if not (record := work_folder("lengths") / f"{key}.json").is_file():
        with _prepared(dataset) as data:
            write_json(record, _measure(data, ours, theirs))
    return read_json(record)


@contextmanager
def _prepared(dataset: DatasetEntry) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        with redirect_stderr(io.StringIO()):  # its own stage gives the warnings
            prepare(dataset.corpus, Path(scratch))
        yield Path(scratch)


def _measure(data: Path, settings: TokenizerSettings, tokenizer_for: TokenizerFor | None) -> dict[str, int]:
    ours, form = learn_reading(settings, data)
    plain = (Example(form.plain(each.source), each.references) for each in read_split(data, "train"))
    theirs = tokenizer_for(plain) if tokenizer_for else None

    def sizes(tokenizer: Tokenizer) -> Iterator[tuple[str, int]]:
        for source, targets in encoded(read_split(data, "train"), tokenizer, MAX_TOKENS, MAX_TOKENS, form):
            yield "source_length", len(source)
            yield from (("target_length", len(target)) for target in targets)

    both = zip(sizes(ours), sizes(theirs), strict=True) if theirs else ((each, each) for each in sizes(ours))
    longest = dict.fromkeys(_KEYS, 0)
    for (key, size), (_, needed) in both:
        if size <= getattr(settings, key):
            longest[key] = max(longest[key], needed)
    return longest
