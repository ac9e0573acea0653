import re
from statistics import fmean

import pytest

from ardiff.reporting.analysis.paper import all_quotes, quotes_for
from ardiff.reporting.layout.markup import latex_table, markdown_table
from ardiff.reporting.tables import detail_tables, score_tables
from reporting.planted import Planted


def column(table, title, part="rows"):
    return [row[table.header.index(title)] for row in getattr(table, part)]


def styles(table, title):
    return [cell.style for cell in column(table, title)]


def test_best_and_second_are_marked_among_rows_of_the_same_sources():
    planted = Planted().add("main", "ardiff", 40).add("main", "ardiff", 90, k=50, n=50)
    planted.add("main", "genie", 30).add("main", "transformer", 50)
    planted.model("again", "ardiff", seed=1, repeats="ardiff").add("main", "again", 95)
    (table,) = score_tables.main_tables(planted.study())
    assert styles(table, "BLEU") == ["second", "", "", "best"]
    assert all(mark in markdown_table(table) for mark in ("**50.00** [", "<ins>40.00</ins> ["))
    assert all(mark in latex_table(table) for mark in (r"\textbf{50.00}", r"\underline{40.00}"))
    assert any("Not ranked" in note and "n = 50" in note for note in table.notes)


@pytest.mark.parametrize(
    ("values", "marks"), [([40, 40.001, 30], ["best", "best", "second"]), ([0, 0], ["", ""]), ([40], [""])]
)
def test_ties_share_a_mark(values, marks):
    planted = Planted()
    for k, value in enumerate(values, 1):
        planted.add("main", "ardiff", value, k=k)
    assert styles(*score_tables.main_tables(planted.study()), "BLEU") == marks


def test_a_row_says_which_recipe_it_used():
    planted = Planted()
    for family, recipe in (("ardiff", "paper"), ("genie", "fast")):
        planted.model(family, options={"recipe": recipe}).add("main", family, 10)
    labels = [planted.study().model_label(result) for result in planted.results]
    assert labels == ["AR-Diffusion (paper's recipe)", "GENIE (fast recipe)"]


def test_the_lowest_self_bleu_is_best():
    planted = Planted().add("diversity", "ardiff", 50, k=10, self_bleu=30)
    for sampler, value in {"greedy": 100, "typical": 70}.items():
        planted.add("diversity", "transformer", 50, k=10, sampler=sampler, self_bleu=value)
    (table,) = score_tables.diversity_tables(planted.study())
    assert styles(table, "Self-BLEU ↓") == ["best", "", "second"]
    assert "0.95" in " ".join(table.notes)


def test_drops_are_against_20_steps_on_shared_sources():
    planted = Planted("xsum", ["xsum"], drift=20, noise=0)
    for steps, value, n in [(2, 41, 200), (20, 45, 200), (2000, 46, 40)]:
        planted.add("steps", "genie", value, steps=steps, n=n)
    (table,) = score_tables.steps_tables(planted.study())
    assert [cell.text for cell in column(table, "Average drop")] == ["-1.00", "", "4.00"]
    assert [cell.text for cell in column(table, "n")] == ["40", "200", "200"]


def test_seed_spread_counts_each_seed_once():
    planted = Planted().add("main", "ardiff", 40).add("steps", "ardiff", 40)
    for seed, value in {1: 42, 2: 44}.items():
        planted.model(f"seed{seed}", "ardiff", seed=seed, repeats="ardiff").add("main", f"seed{seed}", value)
    (table,) = detail_tables.seed_tables(planted.study())
    assert [cell.text for cell in table.rows[0][2:7]] == ["0, 1, 2", "42.00", "2.00", "40.00", "44.00"]


def test_only_seconds_below_the_pool_are_marked():
    planted = Planted().add("main", "ardiff", 40, k=1, pool=10).add("main", "ardiff", 40, k=10)
    (table,) = score_tables.main_tables(planted.study())
    assert [cell.text for cell in column(table, "Seconds")] == ["†0.80", "8.00"]


@pytest.mark.parametrize(("steps", "warned"), [(3000, False), (500, True)])
def test_a_shorter_anchor_budget_is_stated(steps, warned):
    planted = Planted().model("ardiff").model("short", "ardiff", 1.0, steps).add("anchors", "short", 40)
    (table,) = score_tables.anchor_tables(planted.study())
    assert any("500 updates" in note and "3,000 updates" in note for note in table.notes) == warned


def test_anchors_are_set_against_the_longest_training_alone():
    planted = Planted().model("ardiff", steps=12000).model("genie", steps=4000).model("cmlm", steps=100)
    planted.model("short", "ardiff", 1.0, 500).add("anchors", "short", 40)
    (table,) = score_tables.anchor_tables(planted.study())
    assert re.findall(r"([\d,]+) updates", " ".join(table.notes)) == ["500", "12,000"]


def test_a_metric_that_could_not_run_shows_why_and_no_number():
    study = Planted("commongen", ["commongen"], complete=True).add("main", "ardiff", 10).study()
    (table,) = score_tables.main_tables(study)
    assert [(cell.text, cell.value) for cell in column(table, "SPICE")] == [("not measured", None)]
    assert "SPICE was not measured: Java is missing." in table.notes
    assert column(table, "SPICE", "quoted")[-1].text == "24.20"
    assert study.quality_label == "BLEU-4"


@pytest.mark.parametrize(
    ("corpus", "protocol", "complete", "split", "tables"),
    [
        ("xsum", "xsum", True, "test", {2}),
        ("cnndm", "cnndm", True, "test", {3}),
        ("iwslt14-de-en", "iwslt-seqdiffuseq", True, "test", {4}),
        ("iwslt14-de-en", "iwslt-dinoiser", True, "test", {5}),
        ("iwslt14-en-de", "iwslt-dinoiser", True, "test", {5}),
        ("iwslt14-en-de", "iwslt-seqdiffuseq", True, "test", set()),
        ("iwslt14-de-en", "bleu", True, "test", set()),
        ("xsum", "xsum", False, "test", set()),
        ("xsum", "xsum", True, "valid", set()),
        ("files", "xsum", True, "test", set()),
    ],
)
def test_quotes_need_the_same_corpus_split_and_protocol(corpus, protocol, complete, split, tables):
    study = Planted(corpus, [protocol], complete).add("main", "ardiff", 10, split=split).study()
    assert {quote.table for quote in quotes_for(study)} == tables
    assert bool(next(score_tables.main_tables(study)).quoted) == bool(tables)


@pytest.mark.parametrize("protocol", ["xsum", "cnndm"])
@pytest.mark.parametrize(("stem", "warned"), [("porter", True), ("perl", False), ("porter+wordnet", False)])
def test_only_plain_rouge_score_is_said_to_differ_from_the_perl_tool(protocol, stem, warned):
    planted = Planted(protocol, [protocol], complete=True, text=f"rouge-score:0.1.2|stem:{stem}|lcs:summary")
    (table,) = score_tables.main_tables(planted.add("main", "ardiff", 10).study())
    assert ("Perl tool" in " ".join(table.notes)) == warned


def test_the_best_few_steps_row_is_bold_whatever_its_k():
    planted = Planted()
    for k, steps, value in [(1, 20, 16), (1, 3, 14), (1, 2, 13), (10, 20, 22), (10, 3, 18)]:
        planted.add("steps", "ardiff", value, steps=steps, k=k)
    (table,) = score_tables.steps_tables(planted.study())
    marked = {cell.style: cell.text for cell in column(table, "BLEU") if cell.style}
    assert marked == {"best": "22.00", "second": "18.00"}


def test_quotes_are_unranked_and_come_with_the_scale():
    planted = Planted("xsum", ["xsum"], complete=True).add("main", "ardiff", 10).add("main", "genie", 5)
    (table,) = score_tables.main_tables(planted.study())
    assert styles(table, "ROUGE-1") == ["best", "second"]
    assert {cell.style for cell in column(table, "ROUGE-1", "quoted")} == {""}
    assert all(fact in " ".join(table.notes) for fact in ("26,667 updates", "3,000 updates of 64"))


def test_the_quoted_drops_follow_from_the_quoted_scores():
    rows = [quote for quote in all_quotes() if quote.table == 7]
    means = {(q.system, q.steps): fmean(map(float, q.scores.values())) for q in rows}
    printed = [float(q.drop) for q in rows if q.drop]
    assert len(printed) == 4
    assert printed == pytest.approx(
        [means[q.system, 20] - means[q.system, q.steps] for q in rows if q.drop], abs=0.005
    )
