"""A rerun's verdicts, on planted scores."""

import numpy as np
import pytest

from ardiff.core.files import write_json, write_text
from ardiff.reporting.findings.rerun import rerun_section, seed_spread
from ardiff.reporting.tables.results_csv import results_csv
from reporting.planted import Planted

PUBLISHED = {"ardiff": 30, "ardiff-1": 31, "ardiff-2": 32, "genie": 20}


def planted(scores, **training):
    made = Planted().model("ardiff", **training)
    for seed in (1, 2):
        made.model(f"ardiff-{seed}", "ardiff", seed=seed, repeats="ardiff")
    for name, value in scores.items():
        made.add("main", name, value)
    return made


@pytest.fixture
def beside(tmp_path):
    then = planted(PUBLISHED)
    write_text(tmp_path / "results.csv", results_csv([then.study()]))
    tags = {"data_hash": then.dataset.data_hash, "ardiff_version": "0.3.0"}
    run = {"name": "train ardiff", "parameters": {"training.steps": "3000"}, "tags": tags, "metrics": {}}
    runs = [run | {"id": row.run_id} for row in then.results]
    write_json(tmp_path / "runs.json", {"format": 1, "preset": "planted", "runs": runs})

    def compare(now):
        section = rerun_section((study := now.study()).run, [study], tmp_path)
        rows = [[cell.text for cell in row] for row in section.blocks[0].rows if row[2].text == "BLEU"]
        return " ".join(section.paragraphs), [row[4:] for row in rows]

    return compare


def test_each_score_gets_its_verdict(beside):
    # Student's t with 2 degrees of freedom is 4.303, so the spread is 31 ± 4.303 × 1 × √(4/3).
    said, rows = beside(planted({"ardiff": 30, "ardiff-1": 35.9, "ardiff-2": 26, "genie": 20.01}))
    assert rows == [
        ["30.00", "30.00", "+0.00", "26.03 to 35.97", "identical"],
        ["31.00", "35.90", "+4.90", "26.03 to 35.97", "within the seeds' spread"],
        ["32.00", "26.00", "-6.00", "26.03 to 35.97", "different"],
        ["20.00", "20.01", "+0.01", "unknown", "different, with no known spread"],
    ]
    assert "one seed" in said and "commit was not recorded" in said and "leaves out" not in said


def test_other_data_or_another_scorer_is_never_within_the_spread(beside):
    now = planted({"ardiff": 31})
    scores = [score.model_copy(update={"signature": "version:2"}) for score in now.results[0].scores]
    now.results[0] = now.results[0].model_copy(update={"scores": scores})
    assert beside(now)[1][0][-1] == "from another scorer"
    now.dataset = now.dataset.model_copy(update={"data_hash": "f" * 16})
    assert beside(now)[1][0][-1] == "from other data"


def test_other_settings_and_missing_models_are_named(beside):
    said, _ = beside(planted({"ardiff": 3}, steps=20))
    assert "training.steps is 20 and was 3000" in said and "leaves out 6 of the published scores" in said


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_one_more_seed_falls_within_the_spread_95_times_in_100(seeds):
    draws = np.random.default_rng(0).normal(30, 0.7, (2000, seeds + 1)).tolist()
    spreads = [(seed_spread(published), new) for new, *published in draws]
    assert np.mean([low <= new <= high for (low, high), new in spreads]) == pytest.approx(0.95, abs=0.015)
