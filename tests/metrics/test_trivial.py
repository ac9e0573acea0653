"""Baselines that need no model, and the signs of collapsed outputs."""

import random

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from ardiff.metrics.diagnostics import collapse
from ardiff.metrics.trivial import trivial_outputs
from ardiff.reading.examples import Example
from ardiff.reading.lines import read_lines
from scoring import score


def train():
    return [
        Example("the dog barks", ["Dogs"]),
        Example("the cat purrs", ["Cats"]),
        Example("猫が鳴く", ["猫"]),
    ]


def test_the_nearest_example_shares_the_rarest_words():
    sources = ["the CAT", "the the dog", "猫だ", ""]
    assert trivial_outputs(sources, train) == {
        "Copied source": sources,
        "Nearest training example": ["Cats", "Dogs", "猫", "Dogs"],
    }


def test_the_search_is_scikit_learns_over_every_example():
    draws = random.Random(0)
    texts = [" ".join(f"w{draws.randrange(900)}" for _ in range(draws.randint(1, 4))) for _ in range(52_020)]
    known, asked = [*texts[:52_000], "the last"], [*texts[52_000:], "last"]
    examples = [Example(text, [str(row)]) for row, text in enumerate(known)]
    weights = TfidfVectorizer().fit(known)
    cosines = (weights.transform(asked) @ weights.transform(known).T).toarray()
    found = list(map(int, trivial_outputs(asked, lambda: examples)["Nearest training example"]))
    assert cosines[range(len(asked)), found] == pytest.approx(cosines.max(axis=1))
    assert found[-1] == 52_000


def test_a_lead_has_as_many_sentences_as_a_target():
    source = "Rain fell today. Rivers rose fast. Nobody was hurt."
    assert trivial_outputs([source], train)["Lead-1"] == ["Rain fell today."]
    two = [Example("a", ["it rained . <S_SEP> rivers rose ."])]
    assert trivial_outputs([source], lambda: two)["Lead-2"] == ["Rain fell today.\nRivers rose fast."]


def test_lead_3_on_cnn_is_near_an_independent_count(data_dir):
    sources, targets = (list(read_lines(data_dir / f"cnndm-part/test.{side}.gz")) for side in ("src", "tgt"))
    lead = trivial_outputs(sources, lambda: [Example("a", ["one . two . three . four ."])], "cnndm")["Lead-3"]
    assert score("cnndm", lead, [[text] for text in targets]).values["rouge1"] == pytest.approx(29.45, abs=1)


def test_collapse():
    references = [[f"the w{i} x{i} y{i}"] for i in range(20)]
    assert collapse(["the same again"] * 20, references) == {"loop_rate": 0, "source_gain": 1}
    assert collapse([text for (text,) in references], references)["source_gain"] == pytest.approx(81 / 21)
    assert collapse(["a b c a b c"], [["a b c d"]])["loop_rate"] == 25
