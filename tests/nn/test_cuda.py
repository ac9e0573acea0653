"""The CUDA path, against the CPU. These run only where there is a card."""

import copy
import gc

import numpy as np
import pytest
import torch

import ardiff
import tiny
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.devices import pick_device
from ardiff.nn.graphs import captured, cuda_graphs
from ardiff.reading.examples import Example
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


def lower_precisions(name):
    return ["bf16"] if name in tiny.ON_CHECKPOINTS else ["bf16", "fp16"]  # T5 refuses fp16


def agreement(name, **settings):
    on_cpu, sources = tiny.copier(name), tiny.copying_pairs().sources
    expected = tiny.decode(on_cpu, sources, 2, steps=6)
    found = tiny.decode(copy.deepcopy(on_cpu).cuda(), sources, 2, steps=6, **settings)
    return np.mean([a[0] == b[0] for a, b in zip(expected, found, strict=True)])


def trainer(name, device, precision, dropout=0.0, **settings):
    given = TrainingSettings(
        batch_size=16, precision=precision, clip_norm=1.0, **{"learning_rate": 1e-4} | settings
    )
    return Trainer(tiny.model(name, dropout=dropout).to(device), tiny.copying_pairs(), given, 0)


def losses(trainer):
    return [trainer.step(step).item() for step in range(12)]


def without_graphs(*arguments, **settings):
    with cuda_graphs(False):
        return trainer(*arguments, **settings)


def test_a_card_is_picked():
    assert pick_device().type == "cuda"


@pytest.mark.parametrize("name", tiny.MODELS)
def test_decoding_agrees_with_the_cpu(name, capsys):
    assert agreement(name, precision="fp32") >= 0.98
    assert min(agreement(name, precision=precision) for precision in lower_precisions(name)) >= 0.85
    assert "without CUDA graphs" not in capsys.readouterr().err


def test_compiled_decoding_agrees_with_the_cpu(capsys):
    assert agreement("ardiff", precision="fp32", compile=True) >= 0.98
    assert "failed" not in capsys.readouterr().err


def test_the_ready_model_writes_what_it_does_on_the_cpu():
    sources = ["dog frisbee catch throw", "chair eat toddler", "man ride horse beach", "cut cake knife"]
    on_card, on_cpu = (ardiff.load("commongen", device) for device in ("cuda", "cpu"))
    assert on_card.generate(sources, precision="fp32") == on_cpu.generate(sources)


@pytest.mark.parametrize(
    ("name", "precision"),
    [(name, each) for name in tiny.MODELS for each in ["fp32", *lower_precisions(name)]],
)
def test_training_follows_the_cpu_and_is_captured(name, precision):
    # In fp16, the first steps are skipped while the loss's scale settles.
    tolerance = {"fp32": 0.005, "bf16": 0.05, "fp16": 0.1}[precision]
    on_card = trainer(name, "cuda", precision)
    assert losses(on_card) == pytest.approx(losses(trainer(name, "cpu", "fp32")), rel=tolerance)
    assert (len(on_card._pass) > 0) == (name in tiny.NEVER_WAITING)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", ["fast", "transformer"])
def test_muon_learns_as_on_the_cpu(name, precision):
    def last_losses(device, precision):
        learner = trainer(name, device, precision, optimizer="muon", learning_rate=0.015)
        return np.mean([learner.step(step).item() for step in range(60)][-10:])

    untrained = np.mean(losses(trainer(name, "cpu", "fp32", learning_rate=1e-9)))
    assert untrained - last_losses("cuda", precision) > 0.8 * (untrained - last_losses("cpu", "fp32")) > 0


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_restored_trainer_goes_on_as_the_unbroken_one(optimizer):
    unbroken, restored = (
        trainer("fast", "cuda", "fp32", dropout=0.1, optimizer=optimizer, learning_rate=0.01)
        for _ in range(2)
    )
    losses(unbroken)
    restored.restore({name: tensor.cpu() for name, tensor in unbroken.state().items()})
    assert losses(restored) == pytest.approx(losses(unbroken), rel=1e-3)


def test_compiled_training_has_the_dropout_and_the_losses_of_plain_training(capsys):
    on_card = trainer("ardiff", "cuda", "bf16", dropout=0.3, compile=True)
    plain = without_graphs("ardiff", "cuda", "bf16", dropout=0.3)
    assert losses(on_card) == pytest.approx(losses(plain), rel=0.02)
    assert len(on_card._pass) > 0 and "failed" not in capsys.readouterr().err


def test_a_replayed_step_has_the_dropout_and_the_gradients_of_a_plain_one():
    replaying, plain = (make("ardiff", "cuda", "fp32", dropout=0.3) for make in (trainer, without_graphs))
    assert losses(replaying) == pytest.approx(losses(plain), rel=1e-3)
    torch.testing.assert_close(
        tiny.gradients(replaying.model), tiny.gradients(plain.model), atol=1e-4, rtol=1e-2
    )


def test_a_loss_that_waits_for_the_device_still_trains():
    waiting, plain = (trainer("transformer", "cuda", "fp32") for _ in range(2))
    loss = waiting.model.loss
    waiting.model.loss = lambda batch, noise: loss(batch, noise) * bool(batch.source.any())
    assert losses(waiting) == pytest.approx(losses(plain), rel=1e-3)
    assert waiting._pass.stopped and not len(waiting._pass)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_training_is_unharmed_by_validating_decoding_and_emptying_the_cache(precision):
    """cuBLAS uses its workspace only for large products, hence the sizes."""
    tokenizer, settings = tiny.tokenizer(), TrainingSettings(batch_size=2048, precision=precision)
    validate = Validator([Example(text, [text]) for text in tiny.SENTENCES], tokenizer, 6)

    def make():
        model = tiny.model("ardiff", tokenizer.vocab_size, width=256, dropout=0.1).cuda()
        return Trainer(model, tiny.copying_pairs(2048), settings, 0)

    ours = make()
    with cuda_graphs(False):
        plain = make()
    for first in range(0, 12, 4):
        validate(ours.up_to_date_average())
        tiny.decode(ours.averaged, tiny.copying_pairs().sources, steps=6)  # records graphs, and drops them
        gc.collect()
        torch.cuda.empty_cache()
        bystanders = [torch.ones(2**23, device="cuda") for _ in range(8)]
        for step in range(first, first + 4):
            assert ours.step(step).item() == pytest.approx(plain.step(step).item(), rel=0.01)
        assert all((tensor == 1).all() for tensor in bystanders)
    assert len(ours._pass) > 0


def test_after_a_failed_recording_the_card_works_and_draws_as_before(capsys):
    def breaks_a_recording(x):
        if torch.cuda.is_current_stream_capturing():
            x.sum().item()
        return x * torch.rand_like(x)

    x, stream, found = torch.ones(64, device="cuda"), torch.cuda.current_stream(), []
    for function in (captured(breaks_a_recording, x.device), breaks_a_recording):
        torch.manual_seed(0)
        found.append([function(x).clone() for _ in range(4)])
    torch.testing.assert_close(*found)
    assert torch.cuda.current_stream() == stream and "cuda_graphs: false" in capsys.readouterr().err
    assert len(losses(later := trainer("ardiff", "cuda", "fp32", dropout=0.1))) and len(later._pass) > 0


def test_a_graph_that_keeps_a_number_from_the_host_is_given_up(capsys):
    numbers = [0]
    scaled, x = captured(lambda x: x * numbers[0], pick_device()), torch.ones((), device="cuda")
    for n in range(1, 6):
        numbers[0] = n
        assert scaled(x).item() == n
    assert "differed" in capsys.readouterr().err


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
