"""The scores by which a training keeps its weights."""

import pytest

from ardiff.reading.examples import Example
from ardiff.training.validation import Validator


@pytest.mark.parametrize("mark", ["<S_SEP>", "<s_sep>"])
def test_the_separators_of_a_summary_earn_nothing(mark):
    validator = Validator([Example("an article", [f"heavy rain fell {mark} rivers rose"])], None, steps=1)
    wrong, right = (validator.score([text]) for text in (f"x {mark} z", "heavy rain fell rivers rose"))
    assert (wrong["valid_bleu"], wrong["valid_chrf"]) == (0, 0)
    assert (right["valid_bleu"], right["valid_chrf"]) == pytest.approx((100, 100))
