"""Learning a tokenizer, and the form of the sources, from prepared training data."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ardiff.core.files import read_json
from ardiff.reading.examples import read_split
from ardiff.reading.fetch import fetch_bert_vocabulary
from ardiff.tokens.settings import TokenizerSettings
from ardiff.tokens.source_form import SourceForm
from ardiff.tokens.tokenizer import Tokenizer

# Learning a BPE holds every distinct word in memory, so a larger corpus is thinned evenly.
_MOST_BYTES_TO_LEARN_FROM = 100_000_000
LONGEST_TEXT_TO_LEARN_FROM = 20_000


def learn_reading(settings: TokenizerSettings, data_folder: Path) -> tuple[Tokenizer, SourceForm]:
    """Only train shapes the vocabulary, and the form in which sources are read."""
    keeps_end = read_json(data_folder / "summary.json").get("keeps_end", False)
    form = SourceForm.learned(read_split(data_folder, "train"), keeps_end)
    if settings.kind == "bpe":
        return Tokenizer.train(_texts_to_learn_from(data_folder, form), settings.vocab_size), form
    return Tokenizer.load(fetch_bert_vocabulary()), form


def _texts_to_learn_from(data_folder: Path, form: SourceForm) -> Iterator[str]:
    stride = 1 + (data_folder / "train.jsonl").stat().st_size // _MOST_BYTES_TO_LEARN_FROM
    for example in islice(read_split(data_folder, "train"), 0, None, stride):
        for text in (form.plain(example.source), *example.references):
            yield text[:LONGEST_TEXT_TO_LEARN_FROM]
