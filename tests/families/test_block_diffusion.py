"""Block diffusion: what its two copies see, and that checking leaves nothing of a draft in the text."""

import itertools

import numpy as np
import pytest
import torch

import tiny
from ardiff.decoding.export.runtime import with_graphs
from ardiff.decoding.export.to_onnx import trace
from ardiff.models.model import Batch

SOURCES = tiny.copying_pairs().sources
MASK = 3


def untrained(block, tokens=8, **settings):
    torch.manual_seed(0)
    return tiny.sensitive(tiny.model({"name": "block-diffusion", "block": block}, tokens, **settings))


def encoded(model, source=(1, 5, 6, 7, 2)):
    return model.encode(Batch(torch.tensor([source]), torch.empty(1, 0)))


def texts_and_passes(model, sources, sampler, k=1, **settings):
    texts, passes = {}, {}
    for order, tokens, counts in tiny.maker(model, sampler, **settings)._batches(sources, range(k)):
        for index, rows, counted in zip(order, tokens.tolist(), counts.tolist(), strict=True):
            texts[index], passes[index] = [[token for token in row if token] for row in rows], counted
    return [texts[i] for i in range(len(sources))], np.array([passes[i] for i in range(len(sources))])


@torch.inference_mode()
def test_a_block_sees_itself_and_the_clean_tokens_before_it_and_nothing_else():
    model, starts = untrained(2), torch.tensor([[1, 1, 3, 3, 5, 5]])
    both, memory = torch.tensor([[1, 4, 5, 6, 7, 4, MASK, 5, MASK, MASK, 4, MASK]]), encoded(model)

    def states(tokens):
        return torch.cat(model.both_states(tokens[:, :6], tokens[:, 6:], starts, memory), 1)[0]

    changed = [states(both.index_fill(1, torch.tensor(place), 2)) for place in range(12)]
    sees = torch.stack([(each - states(both)).abs().amax(1) > 1e-6 for each in changed], 1)
    # Clean positions 0 to 5, and then noisy positions 1 to 6.
    assert ["".join(map(str, row)) for row in sees.int().tolist()] == [
        *("1" * n + "0" * (12 - n) for n in range(1, 7)),
        *["100000110000"] * 2,
        *["111000001100"] * 2,
        *["111110000011"] * 2,
    ]


@torch.inference_mode()
def test_masked_blocks_of_one_are_a_left_to_right_model():
    model = untrained(1, tokens=5)
    texts = torch.tensor([[1, *text] for text in itertools.product(range(5), repeat=3)])
    clean, starts = texts[:, :-1], torch.tensor([1, 2, 3]).expand(len(texts), 3)
    _, drafts = model.both_states(clean, torch.full_like(clean, MASK), starts, encoded(model, (1, 4, 2)))
    log_p = model.log_probabilities(model.linked(drafts, clean)).gather(2, texts[:, 1:, None])
    # A position that saw its own token or a later one would break the sum.
    assert log_p.sum((1, 2)).exp().sum().item() == pytest.approx(1, abs=1e-5)


@torch.inference_mode()
def test_the_cache_gives_the_states_of_training_after_a_rejected_draft():
    model, clean, block = untrained(3), torch.tensor([[1, 4, 5, 6]]), torch.tensor([[MASK, 7, MASK]])
    memory = encoded(model)
    reader = model.block_reader(memory, 1)
    reader.read(torch.tensor([[1, 4, 7]]), torch.tensor([0]), block[None], torch.tensor([[3]]))
    starts = torch.tensor([[3, 4]])
    states, blocks = reader.read(clean[:, 2:], torch.tensor([2]), block.expand(1, 2, 3), starts)
    for j, start in enumerate([3, 4]):
        noisy = torch.cat([torch.full((1, start - 1), MASK), block], 1)
        starts = torch.tensor([[1] * (start - 1) + [start] * 3])
        settled, drafts = model.both_states(clean, noisy, starts, memory)
        torch.testing.assert_close((states, blocks[:, j]), (settled[:, 2:], drafts[:, -3:]))


@pytest.mark.parametrize("block", [1, 3, 12])
def test_checked_drafts_are_the_greedy_text_however_bad_the_drafts(block):
    model, sources = untrained(block, 24), SOURCES[:20]
    with torch.no_grad():
        model.output_bias[0] += 50  # padding is the likeliest token, and is never written
        model.output_bias[2] += 1.5  # some texts end, and others run out of room
    greedy, _ = texts_and_passes(model, sources, "greedy")
    assert texts_and_passes(model, sources, "checked-drafts")[0] == greedy
    assert {text[-1] == 2 for (text,) in greedy} == {True, False}


def test_good_drafts_give_the_greedy_text_in_under_half_the_passes():
    model = tiny.copier("block-diffusion")
    sources = [source for source in SOURCES if len(source) >= 8]
    (greedy, many), (checked, few) = (
        texts_and_passes(model, sources, s) for s in ("greedy", "checked-drafts")
    )
    assert checked == greedy and few.sum() < many.sum() / 2
    short, more = texts_and_passes(model, sources, "checked-drafts", draft_length=1)
    assert short == greedy and many.sum() / 2 <= more.sum() < many.sum()
    calls = []
    hook = model.layers[0].register_forward_hook(lambda layer, given, result: calls.append(len(result)))
    texts_and_passes(model, sources, "checked-drafts")
    hook.remove()
    assert sum(calls) == few.sum()
    exported = with_graphs(model, trace(model, ["fp32"])["fp32"])
    apart, smaller = texts_and_passes(exported, sources, "checked-drafts")
    assert apart == greedy and few.sum() < smaller.sum() < 0.6 * many.sum()


@pytest.mark.parametrize(
    ("sampler", "temperature"), [("checked-drafts", 1.0), ("checked-drafts", 2.5), ("top-k", 2.5)]
)
def test_samples_have_the_models_own_distribution(sampler, temperature):
    model, draws = untrained(3, tokens=4, target_length=5), 6000
    with torch.no_grad():
        model.output_bias[0] -= 100
        texts = torch.tensor([[1, *text] for text in itertools.product([1, 2, 3], repeat=4)])
        logits = model.logits(model.states(texts[:, :-1], encoded(model, (1, 3, 2)))) / temperature
        chances = logits.log_softmax(2).gather(2, texts[:, 1:, None]).sum((1, 2)).exp()
    expected = {}
    for (_, *text), chance in zip(texts.tolist(), chances.tolist(), strict=True):
        ended = tuple(text[: text.index(2) + 1] if 2 in text else text)
        expected[ended] = expected.get(ended, 0) + chance * draws
    (drawn,), (passes,) = texts_and_passes(model, [[1, 3, 2]], sampler, draws, temperature=temperature)
    assert set(map(tuple, drawn)) <= expected.keys()
    common = [text for text in expected if expected[text] > 5]
    chi_squared = sum((drawn.count(list(text)) - expected[text]) ** 2 / expected[text] for text in common)
    assert len(common) > 8 and chi_squared < len(common) + 4 * (2 * len(common)) ** 0.5
    if sampler == "checked-drafts":  # drafts were both kept and rejected
        assert {n for n, text in zip(passes, drawn, strict=True) if len(text) == 4} == {2, 3, 4}


def test_unchecked_drafts_go_from_the_greedy_text_to_a_block_in_each_pass():
    model, sources = untrained(3, 24), SOURCES[:20]
    greedy, many = texts_and_passes(model, sources, "greedy")
    careful, passes = texts_and_passes(model, sources, "unchecked-drafts", confidence=1)
    assert careful == greedy and (passes == many).all()
    hasty, passes = texts_and_passes(model, sources, "unchecked-drafts", confidence=0)
    assert hasty != greedy and passes[:, 0].tolist() == [-(-len(text) // 3) for (text,) in hasty]
