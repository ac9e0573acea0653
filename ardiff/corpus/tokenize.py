"""The tokenize stage: prepared text to a tokenizer and memory-mappable training pairs."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from ardiff.core.files import read_json, write_json
from ardiff.corpus.arrays import FORMAT, write_pairs
from ardiff.corpus.examples import read_split
from ardiff.corpus.fetch import fetch_bert_vocabulary
from ardiff.corpus.tokenizer import Tokenizer
from ardiff.corpus.tokenizer_settings import TokenizerSettings

# Learning a BPE holds every distinct word in memory, so a larger corpus is thinned evenly.
_MOST_BYTES_TO_LEARN_FROM = 100_000_000
LONGEST_TEXT_TO_LEARN_FROM = 20_000
_BATCH = 256


def tokenize(settings: TokenizerSettings, data_folder: Path, out_folder: Path) -> None:
    """Write tokenizer.json, the training pairs and summary.json. Only train shapes the vocabulary."""
    sizes = read_json(data_folder / "summary.json")["sizes"]
    if settings.kind == "bpe":
        tokenizer = Tokenizer.train(_texts_to_learn_from(data_folder), settings.vocab_size)
    else:
        tokenizer = Tokenizer.load(fetch_bert_vocabulary())
    tallies: dict[str, Counter[str]] = {split: Counter() for split in sizes}

    def encoded(split: str) -> Iterator[tuple[list[int], list[list[int]]]]:
        examples = read_split(data_folder, split)
        with tqdm(total=sizes[split], desc=f"tokenize {split}", unit=" examples", delay=2) as progress:
            while batch := list(islice(examples, _BATCH)):
                sources = encode(split, "sources", [e.source for e in batch], settings.source_length)
                references = [text for example in batch for text in example.references]
                targets = iter(encode(split, "targets", references, settings.target_length))
                for example, source in zip(batch, sources, strict=True):
                    yield source, list(islice(targets, len(example.references)))
                progress.update(len(batch))

    def encode(split: str, side: str, texts: list[str], length: int) -> list[list[int]]:
        whole = tokenizer.split(texts)
        rows, cut = tokenizer.wrap(whole, length)
        unknown = sum(row.count(tokenizer.unknown) for row in whole)
        tallies[split].update({side: len(rows), f"{side}_cut": cut})
        tallies[split].update(tokens=sum(map(len, whole)), unknown=unknown)
        return rows

    (out_folder / "summary.json").unlink(missing_ok=True)  # it marks the folder as whole
    pairs = write_pairs(out_folder, encoded("train"), tokenizer.vocab_size)
    for split in list(sizes)[1:]:
        for _ in encoded(split):  # only counted: decoding and scoring start from the text
            pass
    splits = {
        split: {**tally, "unknown_rate": tally["unknown"] / max(1, tally["tokens"])}
        for split, tally in tallies.items()
    }
    tokenizer.save(out_folder / "tokenizer.json")
    summary = {"format": FORMAT, "pairs": pairs, "vocab_size": tokenizer.vocab_size, "splits": splits}
    write_json(out_folder / "summary.json", summary)

    print(f"{settings.kind}: {tokenizer.vocab_size:,} tokens in the vocabulary, {pairs:,} training pairs")
    for split, tally in splits.items():
        fate = "truncated to" if split == "train" else "kept whole for scoring, though longer than"
        print(
            f"  {split}: {tally['sources_cut']:,} of {tally['sources']:,} sources truncated to "
            f"{settings.source_length} tokens; {tally['targets_cut']:,} of {tally['targets']:,} targets "
            f"{fate} {settings.target_length}; unknown tokens {tally['unknown_rate']:.3%}"
        )


def _texts_to_learn_from(data_folder: Path) -> Iterator[str]:
    stride = 1 + (data_folder / "train.jsonl").stat().st_size // _MOST_BYTES_TO_LEARN_FROM
    for example in islice(read_split(data_folder, "train"), 0, None, stride):
        for text in (example.source, *example.references):
            yield text[:LONGEST_TEXT_TO_LEARN_FROM]
