import pytest
import torch
import torch.nn.functional as F

from ardiff.nn import cpu_attention
from ardiff.nn.dropout import dropout


@pytest.mark.parametrize("bias_shape", [(2, 1, 1, 5), (5, 5)])
def test_attention_by_blocks_is_torchs_and_its_gradients_follow_the_same_dropout(monkeypatch, bias_shape):
    monkeypatch.setattr(cpu_attention, "MOST_KEPT_SCORES", 20)
    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(2, 2, 5, 2)] * 3 + [bias_shape]
    ]
    torch.testing.assert_close(cpu_attention.attend(*inputs, 0.0), F.scaled_dot_product_attention(*inputs))

    def seeded(*inputs):
        torch.default_generator.manual_seed(0)
        return cpu_attention.attend(*inputs, 0.3)

    assert torch.autograd.gradcheck(seeded, inputs, fast_mode=True)
    halved = [t.bfloat16() for t in inputs]
    with torch.autocast("cpu", torch.bfloat16):
        mixed = seeded(*halved)
    mixed.sum().backward()
    torch.testing.assert_close(mixed.double(), seeded(*inputs), atol=0.1, rtol=0)


def test_dropout_covers_a_tensor_that_is_longer_than_its_tape():
    kept = dropout(torch.ones(9_000_000), 0.3) != 0
    assert [part.float().mean() for part in kept.chunk(9)] == pytest.approx([0.7] * 9, abs=0.01)
