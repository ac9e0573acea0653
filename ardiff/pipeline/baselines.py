"""Scoring outputs that no model of ours wrote: the trivial baselines, and those of outside systems."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.files import hash_values, read_json, write_json
from ardiff.decoding.job import subset
from ardiff.metrics.pairing import TextFile, in_order, without_numbering
from ardiff.metrics.settings import ScoringSettings
from ardiff.metrics.text_files import read_outputs
from ardiff.metrics.trivial import trivial_outputs
from ardiff.pipeline.scoring import remembered, score_outputs
from ardiff.pipeline.scoring_jobs import Outside, ScoreJob
from ardiff.pipeline.workspace import DATA, hash_splits, work_folder
from ardiff.reading.examples import Example, read_split
from ardiff.results.scores import Baseline, Result

_MOST_SOURCES = 1000  # a copied article is slow to score
Scored = tuple[Baseline, dict[str, Any]]  # with the statistics of its scores


def _scored(
    outputs: list[str],
    examples: list[Example],
    settings: ScoringSettings,
    code: str,
    removed: Sequence[str] = (),
    **row: Any,
) -> Scored:
    sources, references = [each.source for each in examples], [each.references for each in examples]
    key = hash_values(code, settings.model_dump(), outputs, references, sources, removed)
    compute = partial(
        score_outputs, outputs, references, None, settings, key, sources, None, removed, row["outside"]
    )
    scores, statistics = remembered(work_folder("score") / f"{key}.npz", compute)
    return Baseline(n=len(examples), scores=scores, **row), statistics


def _read(system: Outside, examples: list[Example]) -> TextFile:
    references = TextFile(DATA / system.dataset, [example.references for example in examples])
    return in_order(without_numbering(read_outputs(Path(system.file)), references), references)


def outside_outputs(system: Outside, examples: list[Example], corpus: str) -> list[str]:
    """One for each example. CommonGen's own files repeat each output once for each of its references."""
    lines = [text.strip() for (text,) in _read(system, examples).rows]
    firsts = [0, *accumulate(len(example.references) for example in examples)]
    if corpus == "commongen" and system.split == "test" and len(lines) == firsts[-1]:
        return [lines[first] for first in firsts[:-1]]
    if len(lines) < len(examples) or any(lines[len(examples) :]):
        raise UserError(
            f"{system.file} has {len(lines):,} outputs, but {DATA / system.dataset / system.split}.jsonl has "
            f"{len(examples):,} sources. Give one line for each of those, in their order."
        )
    return lines[: len(examples)]


def _trivial(sources: list[str], dataset: str, corpus: str, code: str) -> dict[str, list[str]]:
    """Remembered, as the search of a large training set takes minutes."""
    path = work_folder("score") / f"{hash_values(code, sources, corpus, hash_splits(dataset))}.json"
    if not path.exists():
        train = partial(read_split, DATA / dataset, "train")
        write_json(path, list(trivial_outputs(sources, train, corpus).items()))
    return dict(read_json(path))


def score_baselines(results: list[Result], job: ScoreJob, code: str) -> Iterator[Scored]:
    """The trivial ones only under each data set's first protocol."""
    sizes = {(row.dataset, row.split): row.n for row in sorted(results, key=lambda row: row.n)}
    for (dataset, split), n in sorted(sizes.items()):
        everything, settings = list(read_split(DATA / dataset, split)), job.scoring[dataset]
        order, where = subset(len(everything), None), {"dataset": dataset, "split": split}
        examples = [everything[i] for i in order]
        chosen, first = (
            examples[: min(n, _MOST_SOURCES)],
            settings.model_copy(update={"protocols": settings.protocols[:1]}),
        )
        trivial = _trivial([each.source for each in chosen], dataset, job.corpora[dataset], code)
        for label, outputs in trivial.items():
            yield _scored(outputs, chosen, first, code, label=label, outside=False, **where)
        for system in job.outside:
            if (system.dataset, system.split) == (dataset, split):
                lines = outside_outputs(system, everything, job.corpora[dataset])
                outputs, removed = [lines[i] for i in order], _read(system, everything).removed
                yield _scored(
                    outputs, examples, settings, code, removed, label=system.name, outside=True, **where
                )
