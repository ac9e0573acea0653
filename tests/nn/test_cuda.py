"""The CUDA path, against the CPU. These run only where there is a card."""

import copy

import numpy as np
import pytest
import torch

import tiny
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.devices import pick_device
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


def agreement(name, **settings):
    on_cpu, sources = tiny.copier(name), tiny.copying_pairs().sources
    expected = tiny.decode(on_cpu, sources, 2, steps=6)
    found = tiny.decode(copy.deepcopy(on_cpu).cuda(), sources, 2, steps=6, **settings)
    return np.mean([a[0] == b[0] for a, b in zip(expected, found, strict=True)])


def trainer(name, device, precision, dropout=0.0, **settings):
    given = TrainingSettings(
        batch_size=16, precision=precision, learning_rate=1e-4, clip_norm=1.0, **settings
    )
    return Trainer(tiny.model(name, dropout=dropout).to(device), tiny.copying_pairs(), given, 0)


def losses(trainer):
    return [trainer.step(step).item() for step in range(12)]


def test_a_card_is_picked():
    assert pick_device().type == "cuda"


@pytest.mark.parametrize("name", tiny.MODELS)
def test_decoding_agrees_with_the_cpu(name):
    assert agreement(name, precision="fp32") >= 0.98
    assert min(agreement(name, precision=precision) for precision in ("bf16", "fp16")) >= 0.85


def test_compiled_decoding_agrees_with_the_cpu(capsys):
    assert agreement("ardiff", precision="fp32", compile=True) >= 0.98
    assert "failed" not in capsys.readouterr().err


# In fp16, the first steps are skipped while the loss's scale settles.
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.005), ("bf16", 0.05), ("fp16", 0.1)])
@pytest.mark.parametrize("name", tiny.MODELS)
def test_training_follows_the_cpu_and_is_captured(name, precision, tolerance):
    on_card = trainer(name, "cuda", precision)
    assert losses(on_card) == pytest.approx(losses(trainer(name, "cpu", "fp32")), rel=tolerance)
    assert len(on_card._pass) > 0


def test_compiled_training_follows_the_cpu(capsys):
    on_card = trainer("ardiff", "cuda", "bf16", compile=True)
    assert losses(on_card) == pytest.approx(losses(trainer("ardiff", "cpu", "fp32")), rel=0.05)
    assert len(on_card._pass) > 0 and "failed" not in capsys.readouterr().err


def test_a_replayed_step_has_the_dropout_and_the_gradients_of_a_plain_one():
    replaying, plain = (trainer("ardiff", "cuda", "fp32", dropout=0.3) for _ in range(2))
    plain._pass = plain._differentiate
    assert losses(replaying) == pytest.approx(losses(plain), rel=1e-3)
    torch.testing.assert_close(
        tiny.gradients(replaying.model), tiny.gradients(plain.model), atol=1e-4, rtol=1e-2
    )


def test_a_loss_that_waits_for_the_device_still_trains():
    waiting, plain = (trainer("transformer", "cuda", "fp32") for _ in range(2))
    loss = waiting.model.loss
    waiting.model.loss = lambda batch, noise: loss(batch, noise) * bool(batch.source.any())
    assert losses(waiting) == pytest.approx(losses(plain), rel=1e-3)
    assert waiting._pass.waits and not len(waiting._pass)


def test_the_cross_entropy_in_bf16_is_near_that_in_float64():
    draws = tiny.noise(1)
    z, table, bias = (
        draws.normal(*shape)[0].cuda() * 0.3 for shape in ((20_000, 64), (30_522, 64), (30_522,))
    )
    tokens, found = torch.arange(20_000, device="cuda"), []
    for dtype in (torch.float32, torch.float64):
        leaves = [tensor.detach().to(dtype).requires_grad_() for tensor in (z, table, bias)]
        with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.float32):
            loss = weighted_nll(*leaves, tokens, torch.ones_like(tokens), 0.1)
        found.append([loss, *torch.autograd.grad(loss, leaves)])
    assert all((ours - exact).norm() < 0.01 * exact.norm() for ours, exact in zip(*found, strict=True))
