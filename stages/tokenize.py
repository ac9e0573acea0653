"""Learn a tokenizer, and store the training pairs as token arrays."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from ardiff.core.errors import exit_on_user_error
from ardiff.core.files import read_json, write_json
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.workspace import DATA, TOKENS, read_plan
from ardiff.reading.examples import read_split
from ardiff.tokens.arrays import FORMAT, write_pairs
from ardiff.tokens.encoding import encoded
from ardiff.tokens.learning import learn_reading
from ardiff.tokens.settings import TokenizerSettings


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


if __name__ == "__main__":
    with exit_on_user_error():
        current_code(f"tokenize/{sys.argv[1]}")
        dataset = sys.argv[1]
        tokenize(read_plan(TokenizerSettings, f"tokenize/{dataset}"), DATA / dataset, TOKENS / dataset)
