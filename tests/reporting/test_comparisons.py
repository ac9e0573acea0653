"""Experiments of the kind compare, from their scores to the report's first paragraph."""

import pytest

from ardiff.reporting.findings.comparisons import comparison_tables, comparisons, paragraph
from ardiff.reporting.report import write_report
from reporting.planted import Planted, save


def said(planted):
    return paragraph(planted.study(), comparisons(planted.study())["mine"])


def rows(planted):
    (table,) = comparison_tables(planted.study(), comparisons(planted.study()))
    return [{title: cell.text for title, cell in zip(table.header, row, strict=True)} for row in table.rows]


def test_the_verdict_is_a_plain_sentence_with_the_interval_of_a_t_test():
    planted = Planted(noise=0).compare("transformer", [30, 32, 34]).compare("cmlm", [26, 27, 28])
    # The differences are -4, -5 and -6, and 4.303 / √3 is 2.48.
    assert said(planted) == (
        "CMLM scores lower than Transformer: 27.00 BLEU against 32.00, a difference of -5.00 (95% interval "
        "-7.48 to -2.52). This rests on 200 sources of the test set and 3 seeds of each model "
        "(mask-predict, 20 steps, k = 1 against beam, k = 1)."
    )
    (row,) = rows(planted)
    assert [row[key] for key in ("Model", "Verdict", "p", "Seeds")] == ["CMLM", "lower", "0.013", "3 and 3"]
    assert row["Runs"].split() == [result.run_id for result in (*planted.results[3:], *planted.results[:3])]


@pytest.mark.parametrize(("first", "other"), [([10], [90]), ([10, 10.1, 9.9], [90]), ([90], [10, 10.1, 9.9])])
def test_one_seed_never_reads_as_proof(first, other):
    planted = Planted().compare("transformer", first).compare("cmlm", other)
    assert said(planted).startswith("One seed cannot show whether CMLM differs from Transformer")
    assert "leaving out one seed's luck" in said(planted)
    assert [(row["Verdict"], row["p"]) for row in rows(planted)] == [("not judged", "")]


def test_more_comparisons_need_more_evidence():
    planted = Planted(noise=0).compare("transformer", [30, 32, 34]).compare("cmlm", [34, 37, 40])
    assert said(planted).startswith("CMLM scores higher")
    for name in ("a", "b", "c"):
        planted.compare(name, [31, 31, 34], "cmlm")
    assert said(planted).startswith("CMLM shows no clear difference")
    assert "(95% interval +2.52 to +7.48), which may be chance" in said(planted)
    assert said(planted).endswith("The verdicts are corrected for 4 comparisons.")


def test_scores_name_their_decodings_where_those_vary():
    planted = Planted().compare("transformer", [30]).compare("cmlm", [20]).compare("genie", [10], k=1)
    assert "10.00 BLEU (20 steps, k = 1) against 30.00 (beam, k = 1)," in said(planted)


def test_each_row_meets_the_first_models_row_that_is_decoded_alike():
    planted = Planted(noise=0)
    for model, base in {"genie": 10, "ardiff": 11}.items():
        for steps, k in ((2, 1), (2, 5), (20, 1), (20, 5)):
            planted.compare(model, [base + steps + k] * 2, steps=steps, k=k)
    for k in (1, 5):
        planted.compare("transformer", [40 + k] * 2, k=k)
    assert [row["Difference"] for row in rows(planted)] == ["+1.00"] * 4 + ["+28.00", "+10.00"] * 2
    assert said(planted).startswith("Against GENIE (full canvas), the verdict is “higher” in 8 of the cases.")


@pytest.mark.parametrize(("score", "verdict"), [(2, "not judged"), (20, "higher")])
def test_a_verdict_needs_one_model_that_has_learned(score, verdict):
    planted = Planted(noise=0).compare("genie", [1, 1, 1]).compare("ardiff", [score] * 3)
    assert [row["Verdict"] for row in rows(planted)] == [verdict]


def test_a_model_that_is_not_scored_yet_is_left_out():
    planted = Planted().compare("genie", [10]).compare("ardiff", [12])
    del planted.results[1]
    assert comparisons(planted.study()) == {}


def test_the_report_opens_with_the_verdict_whatever_its_data_set_and_split(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    planted = Planted().add("main", "genie", 20).compare("genie", [20, 21], split="valid")
    planted.compare("ardiff", [40, 41], split="valid")
    scores = save(tmp_path, Planted("multi30k").add("main", "cmlm", 30), planted)
    write_report(scores, tmp_path / "report", scores)
    first = (tmp_path / "report/README.md").read_text("utf-8").split("\n## ")[1].split("\n\n")[1]
    assert first.startswith("AR-Diffusion (full canvas) scores higher than GENIE") and "validation" in first
    assert (tmp_path / "report/tables/grammar-valid-compare-mine.csv").is_file()
