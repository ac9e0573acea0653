"""Each exact fast path, against the plain computation."""

import pytest
import torch

import tiny
from ardiff.bench.plain import Plain
from ardiff.models.model import Batch
from ardiff.nn.dropout import dropout, geglu
from ardiff.nn.layers import Folded
from ardiff.nn.randomness import RowNoise


@pytest.mark.parametrize("N", [10, 40])  # the longer target makes folding pay
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("family", ["ardiff", "genie"])
def test_the_loss_and_its_gradients(family, training, N):
    model = tiny.sensitive(tiny.model(family, target_length=N)).double().train(training)
    found = []
    for loss in (model.loss, Plain(model).loss):
        value = loss(tiny.batch(), tiny.noise(6))
        found.append([value, *torch.autograd.grad(value, list(model.parameters()))])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(("source_length", "folds"), [(7, True), (48, False)])
@pytest.mark.parametrize("family", ["ardiff", "genie"])
@torch.inference_mode()
def test_decoding(family, source_length, folds):
    model = tiny.sensitive(tiny.model(family))
    source = torch.arange(3 * source_length).view(3, -1) + 4
    source[1, 4:] = 0
    encoded, keys = model.encode(Batch(source, source[:, :0])), [7, 8, 9]
    assert isinstance(model.fold(encoded.memory, 200).keys_values[0], Folded) == folds
    *_, last = tiny.maker(model, steps=5).run(encoded, RowNoise.for_rows(keys, range(4), tiny.CPU), 4)
    fast = last.tokens().view(3, 4, -1)
    for j in range(4):
        plain = Plain(model).candidate(source, 5, RowNoise.for_rows(keys, range(j, j + 1), tiny.CPU))
        assert torch.equal(fast[:, j], plain)


@torch.inference_mode()
def test_the_key_value_cache_follows_reordered_beams():
    model = tiny.sensitive(tiny.model("transformer"))
    memory = model.encode(tiny.batch(2))
    step, prefixes = model.stepper(memory, 2), torch.empty(4, 0, dtype=torch.long)
    for position, parents in enumerate([[0, 1, 2, 3], [1, 0, 2, 2], [0, 0, 3, 2], [1, 1, 2, 3]]):
        tokens = torch.arange(4) + 4 * position + 4
        prefixes = torch.cat([prefixes[parents], tokens[:, None]], 1)
        whole = model.log_probabilities(model.states(prefixes, memory)[:, -1])
        torch.testing.assert_close(step(tokens, torch.tensor(parents)), whole, atol=1e-4, rtol=0)


def test_dropout_has_its_rate_keeps_the_mean_and_draws_independent_masks():
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(40_000), 0.2) for _ in range(50)])
    assert masks.unique().tolist() == [0, 1.25]
    assert masks.mean().item() == pytest.approx(1, abs=0.003)
    assert masks.corrcoef().fill_diagonal_(0).abs().max() < 0.025
    assert masks[:, :300].T.mean(1).std().item() == pytest.approx(0.5 / 50**0.5, rel=0.15)


def test_geglu_with_dropout_and_its_gradients():
    up, gate, weights = (part.requires_grad_() for part in tiny.noise(3).normal(5, 40).double())
    found = []
    for function in (geglu, lambda up, gate, rate: dropout(up * torch.nn.functional.gelu(gate), rate)):
        torch.manual_seed(0)
        value = function(up.clone(), gate, 0.3)
        found.append([value, *torch.autograd.grad((value * weights).sum(), [up, gate])])
    torch.testing.assert_close(*found)
