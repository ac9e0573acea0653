from functools import partial

import pytest
import torch
import torch.nn.functional as F

from ardiff.nn import cross_entropy
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.rounding import BestToken, NearestToken


def draw(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("tokens", [5, 64, 10_005])  # the last takes several parts
def test_rounding_agrees_with_the_whole_table(tokens):
    z, table, bias = draw(3, 90, 8), draw(tokens, 8), draw(tokens) - 50
    assert torch.equal(BestToken.nearest(table)(z), (z[:, :, None] - table).norm(dim=-1).argmin(-1))
    assert torch.equal(BestToken(table, bias)(z), (z @ table.T + bias).argmax(-1))


@pytest.mark.parametrize("furthest", [0.0, 1.0])
def test_vectors_on_their_way_from_padding_to_a_word_get_the_nearest_token(furthest):
    table = draw(200, 8)
    z = table[0].lerp(table, torch.linspace(0, furthest, 12).double()[:, None, None])
    assert torch.equal(NearestToken(table)(z), (z[:, :, None] - table).norm(dim=-1).argmin(-1))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradients_are_torchs(smoothing):
    z, table, bias = inputs = [
        part.requires_grad_() for part in (draw(250, 8), draw(10_005, 8), draw(10_005))
    ]
    tokens, weights = torch.arange(250) * 37, draw(250).abs()
    ours = 3 * weighted_nll(z, table, bias, tokens, weights, smoothing)
    plain = (
        3 * weights @ F.cross_entropy(z @ table.T + bias, tokens, reduction="none", label_smoothing=smoothing)
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_in_half_precision_and_in_pieces_is_near_torchs(smoothing, monkeypatch):
    monkeypatch.setattr(cross_entropy, "_HALF_LOGITS_AT_ONCE", 20_000)
    z, table, bias = inputs = [
        (part / 2).float().requires_grad_() for part in (draw(251, 8), draw(301, 8), draw(301))
    ]
    tokens, weights = torch.arange(251), draw(251).abs().float()
    # A CPU never takes this path by itself.
    in_half = partial(cross_entropy._in_half_precision, dtype=torch.bfloat16)
    ours = cross_entropy._WeightedNll.apply(in_half, z, table, bias, tokens, weights, smoothing)
    plain = weights @ F.cross_entropy(z @ table.T + bias, tokens, reduction="none", label_smoothing=smoothing)
    found, expected = ([loss, *torch.autograd.grad(loss, inputs)] for loss in (ours, plain))
    errors = [((a - b).norm() / b.norm()).item() for a, b in zip(found, expected, strict=True)]
    assert max(errors) < 0.01 and all(errors[1:])
