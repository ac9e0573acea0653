"""The warnings that open a report."""

import pytest

from ardiff.reporting.analysis.study import Study
from ardiff.reporting.findings.summary import finding_sentences, headline_table
from ardiff.results.scores import Baseline
from reporting.planted import Planted


def study(lead=10, cut=0, data=None, **genie):
    planted = Planted().add("main", "transformer", 30).add("main", "genie", 9).add("main", "genie", 20, k=10)
    planted.results[-1] = planted.results[-1].model_copy(update=genie)
    planted.dataset = planted.dataset.model_copy(
        update={"cut_rates": {"train": 90, "test": cut}, **(data or {})}
    )
    scores = [planted._score("bleu", "bleu", lead, 200)]
    baseline = Baseline(label="Lead-1", dataset=planted.key, split="test", n=200, scores=scores)
    run = planted.study().run.model_copy(update={"baselines": [baseline]})
    return Study("toy", run, planted.results, planted.statistics)


def test_sound_models_get_no_warning_and_the_baseline_gets_a_row():
    assert not any("Warning" in text for text in finding_sentences(study(source_gain=2), {}))
    assert [cell.text for cell in headline_table(study()).rows[-1][:3]] == ["Lead-1", "no model", "10.00"]


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        (
            {"lead": 25},
            "GENIE (full canvas) does not beat a baseline that needs no model (lead-1, 25.0 BLEU)",
        ),
        ({"lead": 35}, "Transformer and GENIE (full canvas) do not beat"),
        ({"repeat_rate": 12}, "GENIE (full canvas) often repeats"),
        ({"loop_rate": 30}, "GENIE (full canvas) often repeats"),
        ({"source_gain": 1.02}, "GENIE (full canvas) seems to ignore the source"),
        ({"cut": 40}, "40% of the sources were too long"),
        ({"data": {"cuts": {"targets": 50, "targets_cut": 49}}}, "target_length"),
        (
            {"data": {"sizes": {"train": 50, "test": 20}, "overlap": {"test": 19}}},
            "19 of these 20 sources were",
        ),
    ],
)
def test_a_fault_is_the_first_sentence(fault, warning):
    first, second, *_ = finding_sentences(study(**fault), {})
    assert first.startswith(f"Warning: {warning}") and "Warning" not in second


def test_the_findings_count_the_pairs_left_out_and_the_texts_cut():
    cuts = {"sources": 1800, "sources_cut": 7, "targets": 1900, "targets_cut": 1}
    said = " ".join(finding_sentences(study(data={"leaked": 19, "cuts": cuts}), {}))
    assert "19 pairs were left out of training" in said and "Warning" not in said
    assert "cut 7 of the 1,800 training sources" in said and "cut 1 of the 1,900 training targets" in said
