"""The tokenize stage: prepared text to a tokenizer and memory-mappable training pairs."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from ardiff.core.files import read_json, write_json
from ardiff.corpus.arrays import FORMAT, write_pairs
from ardiff.corpus.encoding import encoded
from ardiff.corpus.examples import read_split
from ardiff.corpus.fetch import fetch_bert_vocabulary
from ardiff.corpus.source_form import SourceForm
from ardiff.corpus.tokenizer import Tokenizer
from ardiff.corpus.tokenizer_settings import TokenizerSettings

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


def tokenize(settings: TokenizerSettings, data_folder: Path, out_folder: Path) -> None:
    """Write tokenizer.json, the training pairs and summary.json."""
    sizes = read_json(data_folder / "summary.json")["sizes"]
    tokenizer, form = learn_reading(settings, data_folder)
    tallies: dict[str, Counter[str]] = {split: Counter() for split in sizes}

    def rows(split: str) -> Iterator[tuple[list[int], list[list[int]]]]:
        examples = tqdm(
            read_split(data_folder, split), f"tokenize {split}", sizes[split], unit=" examples", delay=2
        )
        return encoded(
            examples, tokenizer, settings.source_length, settings.target_length, form, tallies[split]
        )

    (out_folder / "summary.json").unlink(missing_ok=True)  # it marks the folder as whole
    pairs = write_pairs(out_folder, rows("train"), tokenizer.vocab_size)
    for split in list(sizes)[1:]:
        for _ in rows(split):  # only counted: decoding and scoring start from the text
            pass
    splits = {
        split: {**tally, "unknown_rate": tally["unknown"] / max(1, tally["tokens"])}
        for split, tally in tallies.items()
    }
    tokenizer.save(out_folder / "tokenizer.json")
    summary = {"format": FORMAT, "pairs": pairs, "vocab_size": tokenizer.vocab_size, "splits": splits}
    write_json(out_folder / "summary.json", summary | {"source_form": form.model_dump()})

    print(f"{settings.kind}: {tokenizer.vocab_size:,} tokens in the vocabulary, {pairs:,} training pairs")
    for split, tally in splits.items():
        fate = "truncated to" if split == "train" else "kept whole for scoring, though longer than"
        print(
            f"  {split}: {tally['sources_cut']:,} of {tally['sources']:,} sources truncated to "
            f"{settings.source_length} tokens; {tally['targets_cut']:,} of {tally['targets']:,} targets "
            f"{fate} {settings.target_length}"
            + f"; unknown tokens {tally['unknown_rate']:.3%}"
            * (settings.kind != "bpe")
        )


def _texts_to_learn_from(data_folder: Path, form: SourceForm) -> Iterator[str]:
    stride = 1 + (data_folder / "train.jsonl").stat().st_size // _MOST_BYTES_TO_LEARN_FROM
    for example in islice(read_split(data_folder, "train"), 0, None, stride):
        for text in (form.plain(example.source), *example.references):
            yield text[:LONGEST_TEXT_TO_LEARN_FROM]
