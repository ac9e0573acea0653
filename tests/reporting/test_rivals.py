"""Outside systems, and what a checkpoint has seen."""

import pytest
from scipy import stats

from ardiff.reporting.analysis.names import model_label
from ardiff.reporting.analysis.pretraining import has_seen, pretraining_notes
from ardiff.reporting.analysis.study import Study
from ardiff.reporting.findings.rivals import rival_table
from ardiff.reporting.findings.summary import best_result, finding_sentences
from ardiff.results.scores import Baseline, Teacher
from reporting.planted import Planted


@pytest.mark.parametrize(
    ("theirs", "verdict"),
    [(29.9, "0.1 below Transformer, which may be chance."), (31, "1.0 above Transformer.")],
)
def test_an_outside_system_is_tested_in_pairs_and_raises_no_warning(theirs, verdict):
    planted = Planted().add("main", "transformer", 30)
    scores = [planted._score("bleu", "bleu", theirs, 200)]
    system = Baseline(label="theirs", dataset=planted.key, split="test", n=200, scores=scores, outside=True)
    run = planted.study().run.model_copy(update={"baselines": [system]})
    study = Study("toy", run, planted.results, planted.statistics)
    sentences = finding_sentences(study, {})
    assert sentences[1].endswith(verdict) and "Warning" not in sentences[0]
    table = rival_table(study, best_result(study))
    row = dict(zip(table.header, table.rows[1], strict=True))
    ours, others = (
        planted.statistics[each.scores[0].statistics][:, 0] for each in (planted.results[0], system)
    )
    assert row["Our lead"].value == pytest.approx(30 - theirs)
    assert row["p"].value == pytest.approx(stats.ttest_rel(ours, others).pvalue, abs=0.06)


@pytest.mark.parametrize(
    ("checkpoint", "corpus", "seen"),
    [
        ("google-t5/t5-small", "cnndm", True),
        ("google-t5/t5-small", "commongen", False),
        ("google/flan-t5-small", "commongen", True),
        ("data/bart-large-cnn/", "cnndm", True),
        ("facebook/bart-large-cnn", "xsum", False),
        ("google-t5/t5-small", "files", None),
        ("someone/else", "cnndm", None),
    ],
)
def test_a_score_says_when_its_checkpoint_or_its_teachers_has_seen_the_data(checkpoint, corpus, seen):
    lessons = Teacher(model="big", outputs=True, weights=False, decoding_seconds=1)
    planted = Planted(corpus).model("big", "pretrained", checkpoint=checkpoint).model("cmlm", teacher=lessons)
    run = planted.add("main", "big", 30).study().run
    for name in ("big", "cmlm"):
        assert has_seen(run, name) is seen and ("has seen" in model_label(run, name)) == bool(seen)
    assert ("If your data comes from there" in pretraining_notes(run, ["big"])[0]) == (seen is None)


@pytest.mark.parametrize("seen", [True, False])
def test_what_the_user_says_of_a_checkpoint_holds_for_a_student_that_is_built_on_it(seen):
    lessons = Teacher(model="big", outputs=True, weights=True, decoding_seconds=1)
    planted = Planted("files").model("big", "pretrained", checkpoint="someone/else", seen=seen)
    run = planted.model("cmlm", teacher=lessons, checkpoint="someone/else").add("main", "big", 30).study().run
    assert has_seen(run, "cmlm") is seen
