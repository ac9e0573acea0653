"""Reading a report back from its folder, whichever release wrote it."""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML, YAMLError

from ardiff.core.errors import UserError
from ardiff.reporting.analysis.names import file_names
from ardiff.reporting.analysis.study import examples_seen
from ardiff.reporting.tables.results_csv import CONFIGURATION, read_scores
from ardiff.results.scores import Results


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

    def blocks(self, pattern: str) -> list[str]:
        """The names of tables and figures, by a pattern such as {}-settings, with {} for the stem."""
        names = re.findall(r'<h3 id="([^"]+)"', (self.folder / "index.html").read_text("utf-8"))
        return sorted(fnmatch.filter(names, pattern.format(self.stem)))

    def address(self, block: str) -> str:
        """Within the folder. Earlier releases published each table as a file."""
        files = f"figures/{block}.png", f"tables/{block}.md"
        return next((file for file in files if (self.folder / file).is_file()), f"README.md#{block}")


def _corpora(report: Path) -> dict[str, str]:
    """By data set. The file is not validated, so that settings which have since changed do no harm."""
    path = report / "params.yaml"
    try:
        datasets = YAML(typ="safe", pure=True).load(path)["datasets"]
        return {str(key): entry["corpus"].get("name", "grammar") for key, entry in datasets.items()}
    except (YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Restore it.") from None


def _models(report: Path, stem: str) -> pd.DataFrame:
    """Each model's family and examples seen. The oldest reports have them only in their tables."""
    if (report / "scores").is_dir():
        models = Results.read(report / "scores").models
        facts = {name: (model.label, examples_seen(model) or nan) for name, model in models.items()}
        return pd.DataFrame.from_dict(facts, "index", columns=["label", "examples"])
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
