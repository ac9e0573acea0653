"""Search over a Markov chain, whose every sentence can be listed."""

from itertools import pairwise, product

import pytest
import torch

from ardiff.core.parts import find
from ardiff.models.sampler import Sampler
from ardiff.samplers.shared.search import Frame, beam_search
from tiny import CPU, noise

START, END, WORDS = 1, 2, (3, 4, 5)


def chain(seed):
    logits = torch.randn(6, 6, generator=torch.Generator().manual_seed(seed))
    logits[:, :END] = -torch.inf
    return logits.log_softmax(1)


def search(log_p, groups, beams, penalty=1.0, diversity=0.0):
    found = beam_search(
        lambda last, _: log_p[last], Frame(START, END, 3), (1, groups, beams), CPU, penalty, diversity
    )
    return [tuple(token for token in row if token) for row in found[0].tolist()]


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_beam_as_wide_as_the_language_ranks_all_of_it(seed, penalty):
    log_p = chain(seed)
    language = [(*words, END) for n in range(3) for words in product(WORDS, repeat=n)] + list(
        product(WORDS, repeat=3)
    )

    def score(sentence):
        return sum(log_p[pair].item() for pair in pairwise((START, *sentence))) / len(sentence) ** penalty

    found = search(log_p, 1, len(language), penalty)
    assert sorted(found) == sorted(language)
    assert list(map(score, found)) == pytest.approx(sorted(map(score, language), reverse=True), abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_groups_are_greedy_until_they_pay_for_agreeing(seed):
    log_p, greedy = chain(seed), [START]
    while len(greedy) < 4 and greedy[-1] != END:
        greedy.append(int(log_p[greedy[-1]].argmax()))
    assert search(log_p, 3, 1) == [tuple(greedy[1:])] * 3
    assert len({sentence[0] for sentence in search(log_p, 3, 1, diversity=100.0)}) == 3


@pytest.mark.parametrize(
    ("sampler", "settings", "kept"),
    [
        ("top-k", {"top_k": 2}, [3, 4]),
        ("nucleus", {"nucleus_mass": 0.8}, [3, 4, 5]),
        # The entropy is 1.24 nats, and the surprises 0.80, 1.20, 1.90 and 2.30: token 4 is the most typical.
        ("typical", {"typical_mass": 0.25}, [4]),
        ("typical", {"typical_mass": 0.5}, [3, 4]),
    ],
)
def test_sampling_draws_from_the_truncated_distribution(sampler, settings, kept):
    p = torch.tensor([0, 0, 0.1, 0.45, 0.3, 0.15])
    drawn = find(Sampler, sampler)(**settings).draw(
        lambda last, _: p.log().expand(len(last), -1), Frame(START, END, 1), noise(20_000)
    )
    assert drawn.unique().tolist() == kept
    torch.testing.assert_close(
        drawn.flatten().bincount()[kept] / 20_000, p[kept] / p[kept].sum(), atol=0.015, rtol=0
    )
