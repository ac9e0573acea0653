"""What every family, sampler, schedule and timestep function must do. A new file is tested by being there."""

import shutil

import numpy as np
import pytest
import torch

import ardiff
import tiny
from ardiff.core.parts import find, names
from ardiff.decoding.generator import Generator
from ardiff.diffusion.schedule import Schedule
from ardiff.diffusion.timestep import TimestepFunction
from ardiff.models.model import Batch, Model
from ardiff.models.sampler import built_in_samplers
from ardiff.models.storage import save_model
from ardiff.nn.randomness import RowNoise

SOURCES = tiny.copying_pairs().sources
WAYS = [(family, sampler) for family in tiny.FAMILIES for sampler in built_in_samplers(find(Model, family))]
WAYS += [
    ("fitted", "skip"),
    ("fast", "skip"),
    ("checkpoint-drafts", "checked-drafts"),
    ("checkpoint-drafts", "unchecked-drafts"),
]


def untrained(name):
    return tiny.with_tokenizer(name)[0]


@pytest.mark.parametrize("name", tiny.MODELS)
def test_a_rows_loss_is_its_own_whatever_its_batch_and_padding(name):
    model, batch, noise = untrained(name), tiny.batch(), tiny.noise(6)
    rows = [Batch(*(side[side != 0][None] for side in sides)) for sides in zip(*batch, strict=True)]
    alone = [model.loss(row, RowNoise(key)) for row, key in zip(rows, noise.keys.split(1), strict=True)]
    torch.testing.assert_close(model.loss(batch, noise), sum(alone), rtol=1e-4, atol=0)
    shortest = int((batch.target != 0).sum(1).argmin())  # bf16 pads a pass beyond its longest row
    padded = model.loss(
        Batch(*(side[shortest, None] for side in batch)), RowNoise(noise.keys[shortest, None])
    )
    torch.testing.assert_close(padded, alone[shortest], rtol=1e-4, atol=0)


@pytest.mark.parametrize("name", tiny.MODELS)
def test_every_weight_gets_a_gradient_and_the_cost_is_counted(name):
    model = untrained(name).train()
    model.loss(tiny.batch(), tiny.noise(6)).backward()
    assert [name for name, gradient in tiny.gradients(model).items() if not gradient.any()] == []
    short, long = (model.cost(model.blueprint, 300, length, length) for length in (4, 8))
    assert 0 < short.decoding(1, 1) < short.training() < long.training()


@pytest.mark.slow
@pytest.mark.xdist_group("copiers")
@pytest.mark.parametrize(("name", "sampler"), WAYS)
def test_a_family_learns_to_copy_and_each_of_its_samplers_shows_it(name, sampler):
    sharp = {"top_k": 1, "nucleus_mass": 0.5, "typical_mass": 0.5}
    pools = tiny.decode(tiny.copier(name), SOURCES, 1, sampler, 5, **sharp)
    assert np.mean([pool[0] == source[1:-1] for pool, source in zip(pools, SOURCES, strict=True)]) > 0.7


@pytest.mark.slow
@pytest.mark.xdist_group("copiers")
@pytest.mark.parametrize("precision", ["bf16", "int8"])
@pytest.mark.parametrize("name", tiny.FAMILIES)
def test_a_lossy_precision_keeps_nearly_all_texts_or_is_refused(name, precision):
    model = tiny.copier(name)
    if precision == "int8" and not hasattr(model, "layers"):
        with pytest.raises(ardiff.UserError, match="Choose fp32"):
            tiny.maker(model, precision=precision)
        return
    exact, lossy = (tiny.decode(model, SOURCES, precision=each) for each in ("fp32", precision))
    assert np.mean([a == b for a, b in zip(exact, lossy, strict=True)]) > 0.85


@pytest.mark.parametrize(("name", "sampler"), WAYS)
def test_the_same_seed_gives_the_same_text_whatever_else_is_in_the_batch(name, sampler):
    model, tokenizer = tiny.with_tokenizer(name)
    together, one_by_one = (tiny.maker(model, sampler, tokenizer=tokenizer) for _ in range(2))
    one_by_one.rows = 1
    pools = together.pools(tiny.SENTENCES, range(3))
    assert [one_by_one.pools([source], range(3))[0] for source in tiny.SENTENCES] == pools
    assert len({tuple(pool) for pool in pools}) > 1
    if not together.request.ranked:
        assert together.pools(tiny.SENTENCES, range(1, 3)) == [pool[1:] for pool in pools]


@pytest.mark.parametrize("name", tiny.MODELS)
def test_a_moved_folder_generates_what_the_model_did(tmp_path, name):
    model, tokenizer = tiny.with_tokenizer(name)
    expected = Generator(model, tokenizer).generate(tiny.SENTENCES, steps=3, k=3)
    save_model(tmp_path / "here", model, tokenizer)
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert ardiff.load(tmp_path / "there", "cpu").generate(tiny.SENTENCES, steps=3, k=3) == expected
    assert len(set(expected)) > 1


def test_every_sampler_is_tested_here():
    assert set(names("samplers", None)) == {sampler for _, sampler in WAYS}


@pytest.mark.parametrize("T", [2, 50, 2000, 10_000])
@pytest.mark.parametrize("name", names("schedules", None))
def test_a_schedule_falls_from_signal_to_noise(name, T):
    alpha_bar = find(Schedule, name)().checked(T)
    assert alpha_bar[-1] < 0.01 and (T < 50 or alpha_bar[0] > 0.8)


@pytest.mark.parametrize(("N", "T"), [(3, 2), (10, 50), (180, 2000)])
@pytest.mark.parametrize("name", names("timesteps", None))
def test_a_timestep_function_starts_every_token_as_noise(name, N, T):
    assert (find(TimestepFunction, name)().checked(N, T)[-1] == T - 1).all()
