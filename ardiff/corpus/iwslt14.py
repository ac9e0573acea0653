"""IWSLT14 German-English (Cettolo et al. 2014), prepared as fairseq's translation example does."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from ardiff.core.errors import UserError
from ardiff.corpus.corpus import Corpus
from ardiff.reading.archives import unpack
from ardiff.reading.examples import SPLITS, Example
from ardiff.reading.fetch import (
    download,
    find_all,
    find_local,
    refuse_partial_copy,
    require_sample,
    where_to_put,
)
from ardiff.reading.lines import read_lines
from ardiff.reading.readers import read_examples

URL = "https://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz"
SIZES = {"train": (160_239,), "valid": (7_283,), "test": (6_750,)}

_NAME = "iwslt14"
_LANGUAGES = ("de", "en")
_TEST_SETS = ("TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012")
_TRAIN_FILES = {language: f"train.tags.de-en.{language}" for language in _LANGUAGES}
TEST_FILES = {
    language: [f"IWSLT14.{name}.de-en.{language}.xml" for name in _TEST_SETS] for language in _LANGUAGES
}
_RAW_FILES = [*_TRAIN_FILES.values(), *TEST_FILES["de"], *TEST_FILES["en"]]
_RAW_FOLDERS = ("", "raw", "de-en", "orig/de-en")
_TOKENIZED_FILES = [f"{split}.{language}" for split in SPLITS for language in _LANGUAGES]
_TOKENIZED_FOLDERS = ("tmp", "", "tokenized", "iwslt14.tokenized.de-en/tmp", "iwslt14.tokenized.de-en")

_LONGEST, _LARGEST_RATIO, _VALID_EVERY = 175, 1.5, 23

RawFiles = Mapping[str, list[str]]  # lines, by file name


def load(source: str, target: str, sample: bool, part: bool = False) -> Corpus:
    title = f"IWSLT14 {source.title()}→{target.title()}"
    if sample:
        paths = require_sample(_NAME, [f"valid.{source}", f"valid.{target}"], _TOKENIZED_FOLDERS)
        return Corpus(f"{title} (sample)", {"train": partial(_read_tokenized, paths)})
    local_part = find_all(f"{_NAME}-part", _TOKENIZED_FILES) if part else {}
    if files := local_part or find_all(_NAME, _TOKENIZED_FILES, _TOKENIZED_FOLDERS):
        readers = {
            split: partial(_read_tokenized, [files[f"{split}.{source}"], files[f"{split}.{target}"]])
            for split in SPLITS
        }
        return Corpus(title + " (local part)" * bool(local_part), readers, published_sizes=SIZES)

    raw = _raw_files()
    pairs = cache(partial(_training_pairs, raw))

    def read(split: str) -> Iterator[Example]:
        if split == "test":
            rows = list(zip(*(tokenize_test(raw, language) for language in _LANGUAGES), strict=True))
        else:
            rows = [
                pair for n, pair in enumerate(pairs(), 1) if (n % _VALID_EVERY == 0) == (split == "valid")
            ]
        for german, english in rows:
            yield Example(german, [english]) if source == "de" else Example(english, [german])

    return Corpus(title, {split: partial(read, split) for split in SPLITS}, published_sizes=SIZES)


def tokenize_test(raw: RawFiles, language: str) -> list[str]:
    tokenize = _moses(language)
    return [tokenize(segment.replace("’", "'")) for segment in _segments(raw, language)]


def _segments(raw: RawFiles, language: str) -> list[str]:
    # Line by line, because the files are not well-formed XML.
    lines = (line for name in TEST_FILES[language] for line in raw[name] if "<seg id" in line)
    return [re.sub(r'<seg id="\d*">|</seg>', "", line).strip() for line in lines]


def _talks(raw: RawFiles, language: str) -> list[str]:
    lines = (line for line in raw[_TRAIN_FILES[language]] if not re.search("<(url|talkid|keywords)>", line))
    return [re.sub("</?(title|description)>", "", line) for line in lines]


def _training_pairs(raw: RawFiles) -> list[tuple[str, ...]]:
    german, english = (
        list(map(_moses(language), tqdm(_talks(raw, language), desc=f"Moses {language}", delay=2)))
        for language in _LANGUAGES
    )
    return [pair for pair in zip(german, english, strict=True) if _is_clean(*pair)]


def _is_clean(german: str, english: str) -> bool:
    shorter, longer = sorted((len(german.split()), len(english.split())))
    return shorter >= 1 and longer <= _LONGEST and longer <= _LARGEST_RATIO * shorter


def _moses(language: str) -> Callable[[str], str]:
    from sacremoses import MosesTokenizer  # slow to import

    moses = MosesTokenizer(language)
    return lambda text: moses.tokenize(text, escape=True, return_str=True).lower()


def _read_tokenized(paths: list[Path]) -> Iterator[Example]:
    """fairseq keeps the same text twice, once cut into subwords that end in @@."""
    for example in read_examples(paths):
        yield Example(example.source.replace("@@ ", ""), [example.references[0].replace("@@ ", "")])


def _raw_files() -> RawFiles:
    if files := find_all(_NAME, _RAW_FILES, _RAW_FOLDERS):
        raw = {name: read_lines(path) for name, path in files.items()}
        return _check_aligned(raw, files[_RAW_FILES[0]].parent)
    archive = find_local(_NAME, "de-en.tgz", "orig/de-en.tgz")
    if not archive:
        refuse_partial_copy(_NAME, [(_TOKENIZED_FILES, _TOKENIZED_FOLDERS), (_RAW_FILES, _RAW_FOLDERS)])
        archive = download(_NAME, URL, _is_published_archive, where_to_put(_NAME, ["de-en.tgz"]))
    return _read_archive(archive)


def _read_archive(archive: Path) -> RawFiles:
    with TemporaryDirectory() as folder:
        unpack(archive, _RAW_FILES, Path(folder))
        return _check_aligned({name: read_lines(Path(folder, name)) for name in _RAW_FILES}, archive)


def _check_aligned(raw: RawFiles, origin: Path) -> RawFiles:
    for part, select in (("training", _talks), ("test", _segments)):
        german, english = (len(select(raw, language)) for language in _LANGUAGES)
        if german != english:
            raise UserError(f"{origin}: {german} German but {english} English {part} lines. Get it again.")
    return raw


def _is_published_archive(archive: Path) -> bool:
    """No checksum is published, so it must be intact, hold every file, and have the whole test set."""
    try:
        return len(_segments(_read_archive(archive), "de")) in SIZES["test"]
    except UserError:
        return False
