"""results.csv: one row for each score, ours and the paper's."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ardiff.core.errors import UserError
from ardiff.core.files import check_format
from ardiff.formats.results_csv import FORMAT, with_later_columns
from ardiff.reporting.analysis.outputs import output_paths
from ardiff.reporting.analysis.paper import quotes_for
from ardiff.reporting.analysis.pretraining import has_seen
from ardiff.reporting.analysis.study import Study, examples_seen
from ardiff.reporting.layout.markup import csv_text

COLUMNS = (
    *("dataset", "split", "model", "anchor", "seed", "sampler", "steps", "k", "nfe", "seconds", "protocol"),
    *("metric", "value", "ci_low", "ci_high", "n", "origin", "run_id", "name", "kinds", "family", "pool"),
    *("length_ratio", "empty_rate", "repeat_rate", "synthetic", "signature", "not_measured", "format"),
    *("variant", "teacher", "canvas", "train_examples", "train_seconds", "outputs", "complete"),
    *("test_set", "checkpoint", "seen_data", "recipe"),
)
CONFIGURATION = ["split", "model", "sampler", "variant", "steps", "k", "n"]  # shared by a model's seeds
_NUMBERS = ("anchor", "steps", "k", "nfe", "value", "ci_low", "ci_high", "n", "format")
_NEEDED = ["dataset", "split", "model", "protocol", "metric", "value", "n", "origin", "kinds", "format"]

Row = dict[str, str | float | None]


def _rows(study: Study) -> Iterator[Row]:
    outputs = output_paths(study.run)
    for result in study.results:
        model = study.model(result)
        settings: Row = {
            **result.model_dump(exclude={"scores", "samples"}),
            **model.model_dump(include={"anchor", "family"}),
            "model": model.repeats or result.model,
            "seed": None if model.imported else model.seed,
            "teacher": model.teacher.model if model.teacher else None,
            "nfe": int(result.nfe) if result.nfe and result.nfe.is_integer() else result.nfe,
            "kinds": " ".join(result.kinds),
            "origin": "measured",
            "canvas": model.options.get("canvas"),
            "recipe": model.options.get("recipe"),
            "train_examples": examples_seen(model),
            "train_seconds": model.training_seconds,
            "outputs": outputs.get(result.name),
            "checkpoint": model.checkpoint,
            "seen_data": {True: "true", False: "false", None: None}[has_seen(study.run, result.model)],
        }
        for score in result.scores:
            yield settings | score.model_dump()
    for rival in (*study.outside, *study.baselines):
        settings = {"model": rival.label, "name": rival.name, "kinds": rival.kind, "origin": "measured"}
        for score in rival.scores:
            yield settings | rival.model_dump(include={"n", "run_id"}) | score.model_dump()
    for quote in quotes_for(study):
        settings = {
            key: getattr(quote, key) for key in ("anchor", "sampler", "steps", "k", "nfe", "protocol")
        }
        settings |= {
            "model": quote.system,
            "name": f"Table {quote.table}",
            "kinds": quote.kind,
            "origin": "paper",
        }
        for metric, printed in quote.scores.items():
            yield settings | {"metric": metric, "value": float(printed)}


def results_csv(studies: list[Study]) -> str:
    frames = [
        pd.DataFrame(_rows(study), columns=COLUMNS, dtype=object).assign(
            dataset=study.results[0].dataset,
            split=study.split.partition("-")[0],
            test_set=study.test_set,
            synthetic=str(study.dataset.synthetic).lower(),
            complete=str(study.dataset.complete).lower(),
            format=FORMAT,
        )
        for study in studies
    ]
    return csv_text(pd.concat(frames))


def read_scores(report: Path) -> pd.DataFrame:
    """results.csv, with blanks in the columns that are newer than the report."""
    path = report / "results.csv"
    if not path.is_file():
        raise UserError(f"{report} has no results.csv. Name a folder that `ardiff publish` made.")
    types = defaultdict(lambda: "object", dict.fromkeys(_NUMBERS, "float64"))
    try:
        scores = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        version = int(scores[_NEEDED].format.max())
    except (KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it.") from None
    check_format({"format": version}, FORMAT, path)
    return with_later_columns(scores, COLUMNS)
