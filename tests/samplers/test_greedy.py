"""Greedy search's shortcut, against beam search with one beam."""

import pytest
import torch

import tiny
from ardiff.families.transformer import Transformer
from ardiff.models.interfaces import NextToken
from ardiff.models.model import Batch
from ardiff.samplers.shared.search import Frame, beam_search, greedy_search


@pytest.fixture
def model():
    model = tiny.sensitive(tiny.model("transformer", 12, target_length=14))
    with torch.no_grad():
        model.output_bias[0] += 50  # padding is the likeliest token, and is never written
    return model


def sources():
    tokens = torch.randint(4, 12, (40, 7), generator=torch.Generator().manual_seed(0))
    tokens[::3, 4:] = 0
    return Batch(tokens, tokens[:, :0])


@torch.inference_mode()
@pytest.mark.parametrize("owner", [Transformer, NextToken])
def test_it_finds_what_one_beam_finds_while_ended_rows_leave(model, owner):
    memory, sizes = model.encode(sources()), []
    plain = beam_search(model.stepper(memory, 1), Frame.of(model), (40, 1, 1), tiny.CPU, 1.0)[:, 0]
    frame = Frame.of(model)._replace(end=int(plain[:, 2:].flatten().mode().values))
    expected = beam_search(model.stepper(memory, 1), frame, (40, 1, 1), tiny.CPU, 1.0)[:, 0]
    step = owner.greedy_stepper(model, memory)

    def counted(tokens, parents):
        sizes.append(len(tokens))
        return step(tokens, parents)

    assert greedy_search(counted, frame, 40).tolist() == expected.tolist()
    assert len(set(sizes)) > 2


def test_it_never_goes_around_a_subclasss_own_scores(model):
    class Stubborn(Transformer):
        def log_probabilities(self, x):
            return super().log_probabilities(x).index_fill(-1, torch.tensor(7), 1.0)

    model.__class__ = Stubborn
    assert tiny.decode(model, [[1, 5, 2]], sampler="greedy") == [[[7] * 13]]
