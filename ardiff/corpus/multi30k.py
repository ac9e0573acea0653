"""Multi30k, German to English (Elliott et al. 2016)."""

from functools import partial
from pathlib import Path

from ardiff.corpus.corpus import Corpus
from ardiff.reading.fetch import fetch_verified
from ardiff.reading.readers import read_examples

URL = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
CHECKSUMS = {
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
}
_STEMS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}


def load() -> Corpus:
    splits = {
        split: partial(read_examples, [_file(f"{stem}.de.gz"), _file(f"{stem}.en.gz")])
        for split, stem in _STEMS.items()
    }
    sizes = {"train": (29_000,), "valid": (1_014,), "test": (1_000,)}
    return Corpus("Multi30k De→En", splits, published_sizes=sizes)


def _file(name: str) -> Path:
    return fetch_verified("multi30k", f"{URL}/{name}", CHECKSUMS[name], CHECKSUMS)
