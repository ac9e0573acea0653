"""What sets the three CopyNets apart. The contract test covers the rest."""

import math

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import tiny
from ardiff.core.errors import UserError
from ardiff.decoding.export.runtime import example_graphs
from ardiff.models.model import Batch
from ardiff.nn.copying import CopyHead

NAMES = ["brnn-copynet", "trans-copynet", "meanpooling-copynet"]
SOURCE, TARGET = [1, 7, 9, 7, 13, 2], [1, 20, 7, 13, 2]


def untrained(name, **settings):
    return tiny.sensitive(tiny.model(name, 40, **settings)).requires_grad_(False)


def one(source, target=()):
    return Batch(torch.tensor([source]), torch.tensor([target], dtype=torch.long))


def stepped(model, source, target=TARGET):
    """The log-probabilities and the attention after each token."""
    step = model.attending_stepper(model.encode(one(source)), 1)
    return [
        torch.cat(each) for each in zip(*(step(torch.tensor([t]), None) for t in target[:-1]), strict=True)
    ]


def test_the_head_mixes_the_softmax_with_the_attention_by_its_gate():
    head = CopyHead(2).requires_grad_(False)
    head.gate.weight[:], head.gate.bias[:] = torch.tensor([1.0, 0.0]), 0
    states = torch.tensor([[[math.log(3), 5.0]]])  # g = 0.75
    logits, attention = torch.tensor([[[0.1, 0.2, 0.3, 0.4]]]).log(), torch.tensor([[[0.5, 0.3, 0.2]]])
    p = head(states, logits, attention, torch.tensor([[3, 1, 3]])).exp()
    torch.testing.assert_close(p, torch.tensor([[[0.025, 0.05 + 0.225, 0.075, 0.1 + 0.525]]]))


@pytest.mark.parametrize("name", NAMES)
def test_an_open_gate_puts_all_mass_on_the_sources_words_and_duplicates_add_up(name):
    model = untrained(name)
    model.copy_head.gate.bias += 100
    log_p, a = stepped(model, [*SOURCE, 0])
    expected = torch.zeros(4, 40)
    expected[:, 7], expected[:, 9], expected[:, 13] = a[:, 1] + a[:, 3], a[:, 2], a[:, 4]
    torch.testing.assert_close(log_p.exp(), expected)
    torch.testing.assert_close(expected.sum(1), torch.ones(4))
    assert model.loss(one(SOURCE, TARGET), tiny.noise(1)) > 10  # its first token cannot be copied


@pytest.mark.parametrize("source", [[*SOURCE, 0], [1, 2]])
@pytest.mark.parametrize("name", NAMES)
def test_the_loss_is_the_mean_surprise_of_stepwise_decoding(name, source):
    model = untrained(name)
    expected = -stepped(model, source)[0][range(4), TARGET[1:]].mean()
    torch.testing.assert_close(model.loss(one(source, [*TARGET, 0]), tiny.noise(1)), expected)


@pytest.mark.parametrize("name", NAMES)
def test_each_row_copies_from_its_own_source_and_goes_on_from_its_parent(name):
    model, sources = untrained(name), [SOURCE, [1, 30, 31, 2, 0, 0]]
    step = model.stepper(model.encode(Batch(torch.tensor(sources), None)), 2)
    step(torch.tensor([1] * 4), None)
    step(torch.tensor([20, 21, 22, 23]), None)
    found = step(torch.tensor([5] * 4), torch.tensor([1, 0, 3, 3]))
    alone = [stepped(model, sources[i // 2], [1, t, 5, 2])[0][-1] for i, t in enumerate([21, 20, 23, 23])]
    torch.testing.assert_close(found, torch.stack(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_only_mean_pooling_ignores_the_order_of_the_source(name):
    model = untrained(name)
    usual, permuted = (stepped(model, source)[0] for source in (SOURCE, [1, 13, 7, 7, 9, 2]))
    assert usual.allclose(permuted, atol=1e-4) == (name == "meanpooling-copynet")


def test_brnns_encoder_is_torchs_bidirectional_lstm_so_its_first_state_feels_the_last_word():
    model, lstm = untrained("brnn-copynet"), nn.LSTM(32, 16, 2, bidirectional=True).requires_grad_(False)
    cells = [cell for reader in model.readers for cell in (reader.rightwards, reader.leftwards)]
    for cell, (given, remembered, bias, other_bias) in zip(cells, lstm.all_weights, strict=True):
        given[:], remembered[:] = cell.from_token.weight, cell.from_memory.weight
        bias[:], other_bias[:] = cell.from_token.bias, 0
    states, last = lstm(model.source_tokens.weight[SOURCE])
    source = model.encode(one([*SOURCE, 0, 0]))
    torch.testing.assert_close(source.states[0, :6], states)
    for ours, theirs in zip(zip(*source.first.layers, strict=True), last, strict=True):
        torch.testing.assert_close(torch.cat(ours), theirs.view(2, 32))
    assert not model.encode(one([1, 7, 9, 7, 30, 2])).states[0, 0].allclose(states[0], atol=1e-4)


@pytest.mark.parametrize("name", ["brnn-copynet", "meanpooling-copynet"])
def test_the_estimate_counts_a_recurrent_copynets_work(name):
    model = untrained(name)
    with FlopCounterMode(display=False) as counter:
        stepped(model, SOURCE)
    assert counter.get_total_flops() == model.cost(model.blueprint, 40, len(SOURCE), 4).decoding(1, 1)


def test_trans_copynet_scores_several_texts_for_each_source_and_refuses_an_export():
    model, sources = untrained("trans-copynet"), [SOURCE, [1, 30, 31, 2, 0, 0]]
    texts = [TARGET, [1, 9, 2, 0, 0], TARGET, [1, 31, 30, 2, 0]]
    found = model.mean_log_probabilities(
        model.encode(Batch(torch.tensor(sources), None)), torch.tensor(texts)
    )
    alone = [-model.loss(one(sources[i // 2], text), tiny.noise(1)) for i, text in enumerate(texts)]
    torch.testing.assert_close(found, torch.stack(alone))
    with pytest.raises(UserError, match="offers no export"):
        example_graphs(model, 2, 5, 1)
