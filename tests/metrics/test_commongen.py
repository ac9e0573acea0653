import os
import shutil

import pytest
from rouge_score.rouge_scorer import RougeScorer

from ardiff.metrics import coco
from ardiff.metrics.intervals import interval
from ardiff.metrics.protocols.commongen import tokenize
from ardiff.reading.lines import read_aligned
from scoring import score

OUTPUTS = ["A dog catches the ball in a park.", "The kids don't dance.", "", "A man rides a horse."]
REFERENCES = [
    ["The dog catches the ball in a field.", "A dog leaps to catch a ball."],
    ["Children dance in the room.", "The kids don't dance in a room.", "A kid is dancing | | | here."],
    ["Birds sing at the café."],
    ["A man rides a horse."],
]


@pytest.fixture
def without_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def bart(data_dir):
    """The authors' BART output on dev: rows as in the files, and the same grouped by concept set."""
    names = ["bart.dev.out", "commongen.dev.tgt.txt", "commongen.dev.src_alpha.txt"]
    outputs, references, sources = read_aligned(*(data_dir / "commongen" / name for name in names))
    sets = {}
    for output, reference, source in zip(outputs, references, sources, strict=True):
        sets.setdefault(source, (output, []))[1].append(reference)
    return (outputs, [[text] for text in references], sources), tuple(zip(*sets.values(), strict=True))


def for_coco(outputs, references):
    targets = {row: list(map(tokenize, texts)) for row, texts in enumerate(references)}
    return targets, {row: [tokenize(text)] for row, text in enumerate(outputs)}


def assert_equals_the_coco_scorers(measures, outputs, references):
    bleu = pytest.importorskip("pycocoevalcap.bleu.bleu").Bleu(4)
    cider = pytest.importorskip("pycocoevalcap.cider.cider").Cider()
    expected, _ = bleu.compute_score(*for_coco(outputs, references), verbose=0)
    assert [measures["bleu3"].value / 100, measures["bleu4"].value / 100] == pytest.approx(expected[2:])
    assert measures["cider"].value == pytest.approx(
        10 * cider.compute_score(*for_coco(outputs, references))[0]
    )


def test_tokens():
    tokens = "The dog 's well - fed , is n't it ? 3.5"
    assert tokenize("The dog's well-fed, isn't it? 3.5") == tokenize(tokens) == tokens


def test_bleu_and_cider_equal_the_coco_scorers(without_java):
    assert_equals_the_coco_scorers(score("commongen", OUTPUTS, REFERENCES).measures, OUTPUTS, REFERENCES)


def test_bart_on_dev_equals_the_coco_scorers(without_java, bart):
    (outputs, references, sources), grouped = bart
    measures = score("commongen", outputs, references, sources=sources).measures
    assert {len(measure.statistics) for measure in measures.values()} == {993}
    assert_equals_the_coco_scorers(measures, *grouped)


def test_lowercase_compares_an_uncased_model_like_with_like(without_java):
    lowered = [output.lower() for output in OUTPUTS]
    both_lowered = score("commongen", lowered, [[text.lower() for text in texts] for texts in REFERENCES])
    scores = score("commongen", lowered, REFERENCES, lowercase=True)
    assert scores.values == both_lowered.values and "case:lc" in scores.signature
    assert score("commongen", lowered, REFERENCES).values["bleu4"] < scores.values["bleu4"]


def test_rouge_is_row_by_row_and_grouped_rows_score_the_same(without_java):
    rows = [(output, text) for output, texts in zip(OUTPUTS, REFERENCES, strict=True) for text in texts]
    sources = ["dog ball", "dog  ball ", "kid", "kid", "kid", "bird", "horse"]
    by_set = score("commongen", OUTPUTS, REFERENCES).measures
    by_row = score("commongen", [row[0] for row in rows], [row[1:] for row in rows], sources=sources).measures
    assert {name: m.statistics.tolist() for name, m in by_set.items()} == {
        name: m.statistics.tolist() for name, m in by_row.items()
    }
    scorer = RougeScorer(["rouge2", "rougeL"], use_stemmer=True)
    for name in scorer.rouge_types:
        total = sum(scorer.score(text, output)[name].fmeasure for output, text in rows)
        assert by_set[name].value == pytest.approx(100 * total / len(rows))


def test_without_java_there_is_a_reason_and_no_number(without_java):
    pytest.importorskip("pycocoevalcap")
    scores = score("commongen", OUTPUTS, REFERENCES)
    assert not {"meteor", "spice"} & set(scores.measures)
    assert all("Java" in scores.not_measured[name] for name in ("meteor", "spice"))


def test_without_the_extra_the_other_metrics_still_run(monkeypatch):
    monkeypatch.setattr(coco, "find_spec", lambda name: None)
    scores = score("commongen", OUTPUTS, REFERENCES)
    assert list(scores.measures) == ["bleu4", "bleu3", "rouge2", "rougeL", "cider"]
    assert "coco extra" in scores.not_measured["meteor"]


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_a_broken_java_is_reported(without_java, tmp_path):
    pytest.importorskip("pycocoevalcap")
    (tmp_path / "java").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "java").chmod(0o755)
    scores = score("commongen", OUTPUTS, REFERENCES)
    assert "Java process failed" in scores.not_measured["meteor"]
    assert "spice" in scores.not_measured


@pytest.fixture(scope="module")
def coco_meteor():
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    scorer = pytest.importorskip("pycocoevalcap.meteor.meteor").Meteor()
    yield lambda *texts: 100 * scorer.compute_score(*for_coco(*texts))[0]
    scorer.meteor_p.stdout.close()
    scorer.meteor_p.stderr.close()


@pytest.mark.slow
def test_meteor_equals_the_java_scorers_own_total(coco_meteor):
    meteor = score("commongen", OUTPUTS, REFERENCES).measures["meteor"]
    assert meteor.value == pytest.approx(coco_meteor(OUTPUTS, REFERENCES))
    assert meteor.head(2).value == pytest.approx(coco_meteor(OUTPUTS[:2], REFERENCES[:2]))


@pytest.mark.slow
def test_meteor_of_bart_on_dev(coco_meteor, bart):
    meteor = score("commongen", *bart[1]).measures["meteor"]
    low, high = interval(meteor)
    assert meteor.value == pytest.approx(coco_meteor(*bart[1]))
    assert meteor.value - 2 < low < meteor.value < high < meteor.value + 2
