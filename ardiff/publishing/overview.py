"""One page over all published reports: the paper's tables and figures, each with our counterpart."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib import parse

import pandas as pd

from ardiff.core.errors import UserError
from ardiff.core.files import write_text
from ardiff.publishing.exhibits import EXHIBITS, Exhibit
from ardiff.publishing.published import PublishedData, read_published
from ardiff.reporting.analysis.names import (
    amount,
    describe_decoding,
    describe_model,
    listed,
    metric_label,
    percent,
    quality_metrics,
)
from ardiff.reporting.analysis.paper import RUNS, all_quotes, sampler_label
from ardiff.reporting.analysis.study import DIVERSITY, LEARNED, learning_metric
from ardiff.reporting.findings.summary import not_learned
from ardiff.reporting.layout.document import Cell, Table, amount_cell, number
from ardiff.reporting.layout.pages import templates
from ardiff.reporting.layout.terms import explanations
from ardiff.reporting.tables.results_csv import CONFIGURATION
from ardiff.reporting.tables.score_tables import PLAIN_SAMPLING


@dataclass(frozen=True)
class Counterpart:
    report: Cell
    standing: str  # how it differs from the paper's in data and scale
    table: Table | None


def _link(data: PublishedData, address: str = "README.md") -> Cell:
    name = data.folder.name if data.alone else f"{data.folder.name} ({data.stem})"
    return Cell(name, link=f"{parse.quote(data.folder.name)}/{address}")


def _title(corpus: str) -> str:
    titles = {"multi30k": "Multi30k", "grammar": "a synthetic grammar", "files": "the experiment's own files"}
    return RUNS[corpus].title if corpus in RUNS else titles.get(corpus, corpus)


def _rows(data: PublishedData, kind: str, protocol: str | None = None) -> pd.DataFrame:
    """The test scores of one kind of experiment, in the metrics that stand for quality."""
    rows = data.scores[(data.scores.split == "test") & data.scores.kinds.str.contains(rf"\b{kind}\b")]
    protocol = protocol or (DIVERSITY if kind == "diversity" else data.scores.protocol.iloc[0])
    rows = rows[rows.protocol == protocol]
    return rows[rows.metric.isin(quality_metrics(list(rows.metric.unique())))]


def _records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    return [dict(zip(rows.columns, row, strict=True)) for row in rows.to_numpy(object, na_value=None)]


def _model(row: dict[str, Any]) -> str:
    return describe_model(
        row["label"],
        row["model"],
        row["family"],
        row["canvas"],
        bool(row["teacher"]),
        row["checkpoint"],
        row["seen_data"] == "true",
        row["recipe"],
    )


def _described(row: dict[str, Any], anchored: bool) -> list[Cell]:
    method = [sampler_label(row["sampler"])] * (row["sampler"] != "skip") + [row["variant"]] * bool(
        row["variant"]
    )
    model = _model(row) + (f", anchor {row['anchor']:g}N" if anchored and row["anchor"] else "")
    return [Cell(model), Cell(describe_decoding(method, row["steps"] and int(row["steps"]), int(row["k"])))]


def _score_cell(row: dict[str, Any] | None) -> Cell:
    if row is None:
        return Cell()
    interval = None if row["ci_low"] is None else (row["ci_low"], row["ci_high"])
    return Cell(f"{row['value']:.2f}", row["value"], interval)


def _score_cells(records: list[dict[str, Any]], metrics: list[str]) -> list[Cell]:
    by_metric = {row["metric"]: row for row in records}
    return [_score_cell(by_metric.get(metric)) for metric in metrics]


def _best_baseline(data: PublishedData, protocol: str, metrics: list[str]) -> list[list[Cell]]:
    """The row that a model must beat, if the report has one."""
    rows = data.baselines.query("split == 'test' and protocol == @protocol and metric in @metrics")
    if rows.empty:
        return []
    best = str(rows.groupby("model").value.mean().idxmax())
    cells = _score_cells(_records(rows[rows.model == best]), metrics)
    return [[Cell(best), Cell("no model"), *cells, number(int(rows.n.iloc[0])), Cell()]]


def _measured_table(data: PublishedData, rows: pd.DataFrame, kind: str) -> Table:
    metrics = list(rows.metric.unique())
    body = []
    for _, scores in rows.groupby(CONFIGURATION, sort=False, dropna=False):
        records = _records(scores)
        first, cells = records[0], _score_cells(records, metrics)
        sizes = [number(int(first["n"])), amount_cell(first["examples"])]
        body.append([*_described(first, kind == "anchors"), *cells, *sizes])
    if kind == "main":
        body += _best_baseline(data, rows.protocol.iloc[0], metrics)
    header = ["Model", "Decoding", *map(metric_label, metrics), "Sources", "Examples seen"]
    return Table(
        "", "", f"Measured on the test set, under the {rows.protocol.iloc[0]} protocol:", header, body
    )


def _scale(data: PublishedData, rows: pd.DataFrame) -> str:
    if pd.isna(seen := rows.examples.max()):
        return (
            "Its training is unknown."
            if rows.checkpoint.isna().any()
            else "It trains nothing: its model is pretrained."
        )
    paper = RUNS.get(data.corpus) or min(RUNS.values(), key=lambda run: run.examples)
    whose = "the paper's on this data set" if data.corpus in RUNS else "the paper's shortest run"
    share = f"{amount(seen)} examples, {percent(seen / paper.examples)} as many as {whose}"
    share += ", besides pretraining" * bool(rows.checkpoint.notna().any())
    return (
        f"It is smaller in scale: no model saw more than {share}."
        if seen < paper.examples
        else (f"Its longest training saw {share}.")
    )


def _data(data: PublishedData) -> str:
    return "part of " * (data.corpus in RUNS and not data.complete) + _title(data.corpus)


def _unlearned(data: PublishedData, rows: pd.DataFrame) -> str:
    """Names the models of `rows` that stay below `LEARNED`, however they are decoded."""
    scores = data.scores[
        (data.scores.split == "test") & (data.scores.protocol == data.scores.protocol.iloc[0])
    ]
    if not (metric := learning_metric(quality_metrics(list(scores.metric.unique())))):
        return ""
    best = scores[scores.metric == metric].groupby("model").value.max()
    weak = rows[rows.model.isin(best.index[best < LEARNED])]
    if not (models := list(dict.fromkeys(map(_model, _records(weak))))):
        return ""
    finding = not_learned(models, f"{LEARNED:g} {metric_label(metric)}")
    return f" {finding}, so {'their' if models[1:] else 'its'} scores say nothing about the method."


def _standing(data: PublishedData, rows: pd.DataFrame, papers_corpora: tuple[str, ...] = ()) -> str:
    compares = not papers_corpora or (data.corpus in papers_corpora and data.complete)
    warning = "" if compares else ", so its scores do not compare with the paper's"
    return f"It uses {_data(data)}{warning}. {_scale(data, rows)}{_unlearned(data, rows)}"


def _counterpart(exhibit: Exhibit, data: PublishedData) -> Counterpart | None:
    blocks = data.blocks(exhibit.blocks)
    rows = _rows(data, exhibit.kind, exhibit.protocol) if exhibit.kind else data.scores
    if not blocks or rows.empty or (exhibit.protocol and data.corpus not in exhibit.corpora):
        return None
    block = max(blocks, key=lambda name: name.endswith(f"-{rows.protocol.iloc[0]}"))
    table = _measured_table(data, rows, exhibit.kind) if exhibit.kind else None
    return Counterpart(_link(data, data.address(block)), _standing(data, rows, exhibit.corpora), table)


def _quoted_table(exhibit: Exhibit) -> Table | None:
    quotes = [quote for quote in all_quotes() if f"Table {quote.table}" == exhibit.name and quote.leads]
    if not quotes:
        return None
    metrics = quality_metrics(quotes[0].scores)
    rows = [
        [
            Cell(quote.system + (f", anchor {quote.anchor:g}N" if quote.kind == "anchors" else "")),
            Cell(quote.decoding_label),
            *(Cell(quote.scores[metric], float(quote.scores[metric])) for metric in metrics),
            Cell(RUNS[quote.corpus].title),
            amount_cell(quote.examples),
        ]
        for quote in quotes
    ]
    header = ["Model", "Decoding", *map(metric_label, metrics), "Data", "Examples seen"]
    return Table("", "", "", header, rows, [PLAIN_SAMPLING] * (exhibit.kind == "diversity"))


def _reason(exhibit: Exhibit, published: list[PublishedData]) -> str:
    if exhibit.protocol and not any(data.corpus in exhibit.corpora for data in published):
        return f"No published report uses {' or '.join(map(_title, exhibit.corpora))}."
    return f"No published report has {exhibit.needs}."


def _entry(exhibit: Exhibit, published: list[PublishedData]) -> dict[str, Any]:
    found = {i: part for i, data in enumerate(published) if (part := _counterpart(exhibit, data))}
    alike = [i for i in found if not exhibit.corpora or published[i].corpus in exhibit.corpora]
    titles = list(map(_title, exhibit.corpora))
    missing = [
        _title(corpus) for corpus in exhibit.corpora if corpus not in {published[i].corpus for i in alike}
    ]
    gap = f"No published report has this on {' or '.join(missing)}." if missing else ""
    return {
        "exhibit": exhibit,
        "data": listed(titles) if titles and not missing else "",
        "quoted": _quoted_table(exhibit),
        "counterparts": [found[i] for i in sorted(found, key=lambda i: i not in alike)],
        "gap": gap if found else _reason(exhibit, published),
    }


def overview(reports: Path) -> str:
    """The page over the folders in `reports` that `ardiff publish` made, in Markdown."""
    folders = sorted(path.parent for path in reports.glob("*/params.yaml"))
    if not folders:
        raise UserError(f"{reports} holds no published report. Make one there with `ardiff publish`.")
    published = [data for folder in folders for data in read_published(folder)]
    summaries = [
        [
            _link(data),
            Cell(_data(data)),
            Cell(_scale(data, data.scores)),
            Cell(", ".join(data.scores.label.unique())),
            Cell("yes" if data.scores.outputs.notna().any() else "no"),
        ]
        for data in published
    ]
    others = [
        Counterpart(_link(data), _standing(data, rows), _measured_table(data, rows, "main"))
        for data in published
        if data.corpus not in RUNS and not (rows := _rows(data, "main")).empty
    ]
    page = partial(
        templates().get_template("overview.md.jinja").render,
        reports=Table("", "", "", ["Report", "Data", "Scale", "Families", "Has its outputs"], summaries),
        entries=[_entry(exhibit, published) for exhibit in EXHIBITS],
        others=others,
    )
    return page(terms=explanations(page(terms=[])))


def write_overview(reports: Path) -> Path:
    page, path = overview(reports), reports / "README.md"
    title = page.partition("\n")[0]
    if path.exists() and not path.read_bytes().startswith(title.encode()):
        raise UserError(f"{path} is not a page that this command wrote. Move it, or name another folder.")
    write_text(path, page)
    return path
