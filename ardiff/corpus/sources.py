"""From settings to the corpus that they name."""

from functools import partial

from ardiff.corpus import commongen, grammar, iwslt14, multi30k, summaries
from ardiff.corpus.corpus import Corpus
from ardiff.corpus.settings import CorpusSettings
from ardiff.reading.examples import SPLITS
from ardiff.reading.inspection import read_inspected


def open_corpus(settings: CorpusSettings) -> Corpus:
    """Find or download the corpus's files. Its examples are read later, on demand."""
    match settings.name:
        case "grammar":
            splits = grammar.generate(settings.grammar)
            readers = {split: examples.copy for split, examples in splits.items()}
            return Corpus("Synthetic grammar De→En", readers, synthetic=True)
        case "files":
            columns = settings.source_column, settings.target_column
            given = {split: paths for split in SPLITS if (paths := settings.paths(split))}
            files = {split: partial(read_inspected, paths, *columns) for split, paths in given.items()}
            return Corpus(f"Own data ({given['train'][0].name})", files)
        case "multi30k":
            return multi30k.load()
        case "iwslt14-de-en":
            return iwslt14.load("de", "en", settings.sample, settings.part)
        case "iwslt14-en-de":
            return iwslt14.load("en", "de", settings.sample, settings.part)
        case "xsum" | "cnndm":
            return summaries.load(settings.name, settings.sample, settings.part)
        case "commongen":
            return commongen.load()
