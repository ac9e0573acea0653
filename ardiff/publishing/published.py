"""Reading a report back from its folder, whichever release wrote it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML, YAMLError

from ardiff.core.errors import UserError
from ardiff.reporting.analysis.names import file_names
from ardiff.reporting.tables.results_csv import CONFIGURATION, read_scores


@dataclass(frozen=True)
class PublishedData:
    """What one published report holds on one of its data sets."""

    folder: Path
    corpus: str
    stem: str  # of its tables and figures
    scores: pd.DataFrame  # ours, for each model's first seed, with its `label` and `examples`
    baselines: pd.DataFrame  # the scores of the outputs that need no model
    complete: bool  # it used the whole published corpus
    alone: bool  # the report has no other data set

    def files(self, pattern: str) -> list[Path]:
        """A pattern such as tables/{}-settings.md, with {} for the stem."""
        return sorted(self.folder.glob(pattern.format(self.stem)))


def _corpora(report: Path) -> dict[str, str]:
    """By data set. The file is not validated, so that settings which have since changed do no harm."""
    path = report / "params.yaml"
    try:
        datasets = YAML(typ="safe", pure=True).load(path)["datasets"]
        return {str(key): entry["corpus"].get("name", "grammar") for key, entry in datasets.items()}
    except (YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Restore it.") from None


def _models(report: Path, stem: str) -> pd.DataFrame:
    """Each model's family and examples seen, from the tables, which the oldest reports have too."""
    tables = [
        pd.read_csv(path, dtype={"Model": str}, keep_default_na=False, na_values=[""]).set_index("Model")
        for path in (report / f"tables/{stem}-{name}.csv" for name in ("settings", "networks"))
    ]
    training = tables[0].reindex(columns=["Updates", "Batch"])
    return pd.DataFrame(
        {"label": tables[1].Family, "examples": (training.Updates * training.Batch).replace(0, nan)}
    )


def read_published(report: Path) -> Iterator[PublishedData]:
    scores, corpora = read_scores(report), _corpora(report)
    for key, stem in file_names(corpora).items():
        rows = scores[scores.dataset == key]
        measured = rows[(rows.origin == "measured") & rows.value.notna() & rows.test_set.isna()]
        ours = measured[~measured.kinds.isin(["baseline", "outside"])]
        baselines = measured[measured.kinds == "baseline"]
        if not ours.empty:
            first_seed = ours.drop_duplicates([*CONFIGURATION, "protocol", "metric"])
            described = first_seed.join(_models(report, stem), on="model")
            complete = (rows.complete == "true").any()
            yield PublishedData(report, corpora[key], stem, described, baselines, complete, len(corpora) == 1)
