"""Turn raw data into train, valid and test splits, and say what became of it."""

import sys
from pathlib import Path

from ardiff.core.errors import exit_on_user_error, warn
from ardiff.corpus.prepare import prepare
from ardiff.corpus.settings import CorpusSettings
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.own_files import clear_splits
from ardiff.pipeline.workspace import DATA, read_plan


def write_splits(settings: CorpusSettings, folder: Path) -> None:
    made = prepare(settings, folder)
    print(made.title)
    for split, size in made.sizes.items():
        origin = ", held out of train" if split in made.held_out else ""
        losses = ", ".join(f"{n:,} with a {why.replace('_', ' ')}" for why, n in made.dropped[split].items())
        shared = f"; overlap: {made.overlap[split]:,} sources also in train" if split in made.overlap else ""
        print(f"  {split}: {size:,} examples{origin}; dropped {losses or 'none'}{shared}")
        if made.notes.get(split):
            print(f"    {made.notes[split]}")
    if made.unlike_published and not settings.limit:
        warn(f"this copy of {made.title} differs in size from the published one; scores are not comparable.")


if __name__ == "__main__":
    with exit_on_user_error():
        dataset = sys.argv[1]
        current_code(f"prepare/{dataset}")
        clear_splits(DATA / dataset)
        write_splits(read_plan(CorpusSettings, f"prepare/{dataset}"), DATA / dataset)
