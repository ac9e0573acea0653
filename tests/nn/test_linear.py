"""The CPU's quicker ways to compute, against float64."""

import pytest
import torch
import torch.nn.functional as F

from ardiff.nn.cpu_attention import attend
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.layers import Tanh
from ardiff.nn.linear import Linear


@pytest.fixture
def on_amd(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr("ardiff.nn.linear._onednn_is_quicker", lambda: True)
    torch.manual_seed(0)


@pytest.mark.parametrize("bias", [True, False])
def test_a_large_product_keeps_fp32s_accuracy_and_its_gradient(on_amd, bias):
    layer, x = Linear(128, 256, bias), torch.randn(20, 28, 256)[..., ::2]
    wanted = x.double() @ layer.weight.double().T + (layer.bias.double() if bias else 0)
    with torch.inference_mode():
        torch.testing.assert_close(layer(x), wanted.float(), rtol=0, atol=1e-5)
    layer(x).sum().backward()
    torch.testing.assert_close(layer.weight.grad[0], x.sum((0, 1)), rtol=0, atol=1e-3)


def test_the_cross_entropy_in_bf16_has_an_exact_loss_and_close_gradients(on_amd):
    given = [torch.randn(shape, requires_grad=True) for shape in [(150, 24), (4000, 24), (4000,)]]
    tokens, weights = torch.randint(4000, (150,)), torch.rand(150)
    logits = F.linear(*(each.double() for each in given))
    wanted = F.cross_entropy(logits, tokens, reduction="none", label_smoothing=0.1) @ weights.double()
    with torch.autocast("cpu", torch.bfloat16):
        loss = weighted_nll(*given, tokens, weights, 0.1)
    assert loss.item() == pytest.approx(wanted.item(), rel=1e-5)
    for ours, theirs in zip(*(torch.autograd.grad(each, given) for each in (loss, wanted)), strict=True):
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.mark.parametrize("keys", [1, 15, 16])
def test_attention_over_few_keys_is_torchs(keys):
    q, (k, v), bias = torch.randn(2, 3, 5, 8), torch.randn(2, 2, 3, keys, 8), torch.randn(2, 1, 1, keys)
    torch.testing.assert_close(attend(q, k, v, bias, 0.0), F.scaled_dot_product_attention(q, k, v, bias))


def test_tanh_is_torchs():
    x = torch.linspace(-50, 50, 2001, requires_grad=True)
    torch.testing.assert_close(Tanh()(x), x.tanh(), rtol=0, atol=3e-7)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (Tanh()(x), x.tanh())))
