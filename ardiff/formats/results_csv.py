"""A report's `results.csv`. It is still format 1, which may gain columns."""

from collections.abc import Iterable

import pandas as pd

FORMAT = 1


def with_later_columns(scores: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """A column that is newer than the report is blank, unless its other columns imply it."""
    lacking = {column: None for column in columns if column not in scores}
    scores = scores.assign(**lacking)
    if "canvas" in lacking:  # the paper's recipe had no other
        scores["canvas"] = scores.family.map({"ardiff": "full", "genie": "full"})
    if "complete" in lacking:  # the paper's rows come only with a whole corpus
        whole = scores.dataset.isin(scores.dataset[scores.origin == "paper"])
        scores["complete"] = whole.map({True: "true", False: "false"})
    return scores
