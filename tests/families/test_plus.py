import math
from itertools import groupby, product

import pytest
import torch

import tiny
from ardiff.core.errors import UserError
from ardiff.diffusion.schedule import rescaled
from ardiff.diffusion.schedules.sqrt import SquareRoot
from ardiff.diffusion.timestep import even_grid
from ardiff.families.ardiff_plus import ArDiffusionPlus
from ardiff.models.model import Batch
from ardiff.models.storage import inherit_weights, load_model, save_model
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

SWITCHES = [name for name, value in ArDiffusionPlus.Options() if value is True]
VARIANTS = [{}, *({name: False} for name in SWITCHES)]


def plus(tokens=24, **options):
    return tiny.model({"name": "ardiff-plus", **options}, tokens)


def decode(model, k=1, **settings):
    """All candidates of a dozen sources."""
    pools = tiny.decode(model, tiny.copying_pairs(12).sources, k, steps=3, **settings)
    return [tuple(row) for pool in pools for row in pool]


def test_rescaling_divides_the_signal_to_noise_ratio():
    before = SquareRoot().alpha_bar(2000)
    after = rescaled(before, 3)
    torch.testing.assert_close(after / (1 - after) * 9, before / (1 - before))


@pytest.mark.parametrize("steps", [1, 2, 7, 98, 99])
def test_the_grid_falls_evenly_from_the_top_to_zero(steps):
    grid = even_grid(100, steps)
    assert grid == pytest.approx(torch.linspace(99, 0, steps + 1).tolist(), abs=0.501)
    assert len(set(grid)) == steps + 1


def test_the_loss_is_minus_the_log_probability_of_all_alignments():
    model = tiny.sensitive(plus(tokens=6))
    lexicon, h = model.lexicon(), 0.2 * tiny.noise(2).normal(4, 32)
    texts, lengths = [[4, 4], [5]], [4, 3]
    log_p = (h @ lexicon.table.T + lexicon.bias).log_softmax(-1).tolist()
    expected = 0
    for rows, text, length in zip(log_p, texts, lengths, strict=True):
        paths = (p for p in product(range(6), repeat=length) if [t for t, _ in groupby(p) if t] == text)
        total = sum(math.exp(sum(rows[n][token] for n, token in enumerate(path))) for path in paths)
        expected -= math.log(total) / len(text)
    inside = torch.arange(4) < torch.tensor(lengths)[:, None]
    found = model._text_loss(h, torch.tensor([[4, 4], [5, 0]]), inside, lexicon)
    assert found.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("recipe", VARIANTS, ids=str)
def test_every_weight_of_every_variant_gets_a_gradient(recipe, precision):
    settings = TrainingSettings(batch_size=8, precision=precision)
    trainer = Trainer(plus(**recipe), tiny.copying_pairs(), settings, seed=0)
    assert trainer.backward(0).isfinite()
    assert [name for name, gradient in tiny.gradients(trainer.model).items() if not gradient.any()] == []
    assert any(decode(trainer.averaged, k=2))


@pytest.mark.parametrize("name", SWITCHES)
def test_each_switch_changes_the_loss(name):
    whole, without = tiny.sensitive(plus()), plus(**{name: False}).eval()
    without.load_state_dict(whole.state_dict(), strict=False)
    losses = [model.loss(tiny.batch(), tiny.noise(6)).item() for model in (whole, without)]
    assert losses[0] != pytest.approx(losses[1], rel=1e-4)


def test_left_positions_run_ahead_on_a_canvas_of_any_length():
    model = plus()
    canvas = model.canvas(torch.tensor([4, 13]), 13, model.encode(tiny.batch(2)))
    for f, inside in zip(model.timestep_table[500, canvas.columns], canvas.inside, strict=True):
        assert (f[inside].diff() >= 0).all() and f[inside][-1] - f[0] > 400


def test_only_tokens_of_the_targets_are_written_even_after_loading(tmp_path):
    tokenizer = tiny.tokenizer()
    model = tiny.sensitive(plus(tokenizer.vocab_size))
    model.write_only(torch.tensor([7, 90, 200]))
    save_model(tmp_path, model, tokenizer)
    assert set().union(*decode(load_model(tmp_path, tiny.CPU)[0], k=5)) == {7, 90, 200}


def test_the_blank_penalty_lengthens_and_heat_diversifies():
    model = tiny.sensitive(plus())
    sizes = [sum(map(len, decode(model, blank_penalty=penalty))) for penalty in (-100.0, -4.0, 4.0)]
    assert 0 == sizes[0] < sizes[1] < sizes[2]
    cold, hot = (decode(model, k=8, noise_temperature=heat) for heat in (0.0, 3.0))
    assert len(set(cold)) < len(set(hot))


@pytest.mark.parametrize("recipe", VARIANTS, ids=str)
def test_padding_beyond_the_longest_target_changes_no_loss(recipe):
    model, (source, target) = plus(**recipe), tiny.batch()
    wider = torch.nn.functional.pad(target, (0, 3))
    losses = [model.loss(Batch(source, each), tiny.noise(6)) for each in (target, wider)]
    torch.testing.assert_close(*losses)


@pytest.mark.parametrize("recipe", [{}, {"alignment_free": False}], ids=str)
def test_a_target_without_tokens_can_be_trained_on(recipe):
    model, (source, target) = plus(**recipe), tiny.batch()
    target[0] = 0
    target[0, :2] = torch.tensor([model.vocabulary.start, model.vocabulary.end])
    model.loss(Batch(source, target), tiny.noise(6)).backward()
    assert all(gradient.isfinite().all() for gradient in tiny.gradients(model).values())


def test_a_diverged_model_gives_a_loss_to_stop_on():
    model = plus()
    torch.nn.init.constant_(model.encoder.tokens.weight, torch.nan)
    assert model.loss(tiny.batch(), tiny.noise(6)).isnan()


@pytest.mark.parametrize("family", ["ardiff-plus", "cmlm", "ardiff"])
def test_a_student_starts_from_its_teachers_layers(tmp_path, family):
    tokenizer = tiny.tokenizer()
    teacher = tiny.sensitive(tiny.model("transformer", tokenizer.vocab_size))
    save_model(tmp_path, teacher, tokenizer)
    student = tiny.model(family, tokenizer.vocab_size)
    new = inherit_weights(student, tokenizer, tmp_path)
    assert new and not any(name.startswith(("encoder.", "layers.")) for name in new)
    for part in ("encoder", "layers", *["embedding"] * (family != "ardiff")):
        torch.testing.assert_close(getattr(student, part).state_dict(), getattr(teacher, part).state_dict())
    source = teacher if family != "ardiff" else tiny.model(family, tokenizer.vocab_size)
    torch.testing.assert_close(student.positions.weight, source.positions.weight)
    with pytest.raises(UserError, match="another tokenizer"):
        inherit_weights(student, type(tokenizer).train(["quite other words"] * 3, 300), tmp_path)
