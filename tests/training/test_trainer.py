import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tiny
from ardiff.core.errors import UserError
from ardiff.training.batches import BatchOrder
from ardiff.training.optimizers import orthogonalise
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer


def trainer(family="ardiff", **settings):
    return Trainer(tiny.model(family, 24), tiny.copying_pairs(), TrainingSettings(**settings), seed=0)


def gradients(family="ardiff", **settings):
    made = trainer(family, batch_size=7, **settings)
    made.backward(3)
    return tiny.sums(made.model)


@pytest.mark.parametrize(
    ("schedule", "after_warm_up"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 0.75, 0.5, 0.25]), ("cosine", [1, 0.853553, 0.5, 0.146447])],
)
def test_learning_rates(schedule, after_warm_up):
    settings = TrainingSettings(steps=6, warmup_steps=2, learning_rate=1.0, schedule=schedule)
    assert [settings.rate_at(step) for step in range(6)] == pytest.approx([0.5, 1, *after_warm_up], abs=1e-6)


def test_an_epoch_has_every_pair_once_in_batches_of_like_length_and_the_next_is_new():
    lengths = np.random.default_rng(0).integers(3, 100, 4000)
    order = BatchOrder(lengths, 20, seed=0)
    first, second = (np.stack([order[step] for step in range(start, start + 200)]) for start in (0, 200))
    assert sorted(first.flat) == sorted(second.flat) == list(range(4000))
    assert lengths[first].max(1).mean() < 1.05 * lengths.mean()
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in second}
    assert (BatchOrder(lengths, 20, seed=0)[217] == second[17]).all()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_accumulation_gives_the_whole_batchs_gradients(family):
    torch.testing.assert_close(gradients(family, micro_batch_size=2), gradients(family))


def test_a_batch_with_a_long_tail_is_cut_where_that_saves_work_and_gives_the_same_gradients():
    whole, cut = with_a_long_tail("ardiff", 48), with_a_long_tail("ardiff", 48)
    cut.cutter.overhead = cut.cutter.pair(10, 10)
    assert whole.passes(0) == [range(16)] and cut.passes(0) == [range(8), range(8, 16)]
    assert whole.usual_pass_size() == 16 and cut.usual_pass_size() == 8
    torch.testing.assert_close(cut.backward(0), whole.backward(0))
    torch.testing.assert_close(tiny.sums(cut.model), tiny.sums(whole.model))


def with_a_long_tail(family, longest, **network):
    """A trainer whose one batch has sources of up to 10 tokens, and two longer ones."""
    pairs, model = tiny.copying_pairs(16), tiny.model(family, 24, **network)
    pairs.sources = [[1, *[5] * (n - 2), 2] for n in (longest, longest - 3)] + pairs.sources[2:]
    pairs.source_lengths[:] = [len(row) for row in pairs.sources]
    return Trainer(model, pairs, TrainingSettings(batch_size=16), seed=0)


def bytes_kept(made):
    """The most that autograd holds for one pass of a step, besides the weights."""
    weights, held, most = {w.untyped_storage().data_ptr() for w in made.model.parameters()}, {}, 0

    def keep(tensor):
        if tensor.untyped_storage().data_ptr() not in weights:
            held[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def counted(batch, noise, loss=made.model.loss):
        nonlocal most
        held.clear()
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            found = loss(batch, noise)
        most = max(most, sum(held.values()))
        return found

    made.model.loss = counted
    made.backward(0)
    return most


@pytest.mark.parametrize("family", tiny.MODELS)
def test_long_sources_take_smaller_passes_within_the_room_and_give_the_same_gradients(family):
    whole, bounded = with_a_long_tail(family, 48), with_a_long_tail(family, 48)
    bounded.cutter.room = 8 * bounded.cutter.pair(10, 10)
    assert bytes_kept(bounded) <= min(bounded.cutter.room, 0.7 * bytes_kept(whole))
    sizes = list(map(len, bounded.passes(0)))
    assert len(whole.passes(0)) == 1 and sizes[0] == 8 > sizes[-1]
    torch.testing.assert_close(tiny.sums(bounded.model), tiny.sums(whole.model))


@pytest.mark.parametrize("family", ["ardiff-plus", "block-diffusion"])
def test_the_attention_of_a_long_text_is_computed_again_and_not_kept(family, monkeypatch):
    kept, again = with_a_long_tail(family, 48), with_a_long_tail(family, 48)
    before = bytes_kept(kept)
    monkeypatch.setattr("ardiff.nn.cpu_attention.MOST_KEPT_SCORES", 150)
    assert bytes_kept(again) < before - 16 * 2 * 2 * 48**2 * 4  # rows, layers, heads, scores, bytes
    torch.testing.assert_close(tiny.sums(again.model), tiny.sums(kept.model))


@pytest.mark.slow
def test_two_gloo_processes_give_one_processs_gradients(tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    worker = Path(__file__).parents[1] / "gloo_worker.py"
    subprocess.run([*launcher, "--nproc-per-node=2", worker, tmp_path], check=True, timeout=200)
    for family in tiny.FAMILIES:
        for rank in (0, 1):
            torch.testing.assert_close(load_file(tmp_path / f"{family}-{rank}"), gradients(family))


@pytest.mark.parametrize("scaled", [False, True])
def test_clipping_bounds_the_gradient(scaled):
    clipped = trainer(clip_norm=0.01)
    clipped.scaler = torch.amp.GradScaler("cpu", enabled=scaled)
    clipped.step(0)
    norm = torch.cat([gradient.flatten() for gradient in tiny.gradients(clipped.model).values()]).norm()
    assert norm.item() == pytest.approx(0.01, rel=1e-3)


def test_the_average_follows_its_recurrence():
    made = trainer(ema_decay=0.2, batch_size=4)
    expected = made.model.embedding.weight.detach().clone()
    for step, decay in enumerate([1 / 10, 2 / 11, 0.2, 0.2]):
        made.step(step)
        expected = decay * expected + (1 - decay) * made.model.embedding.weight.detach()
    torch.testing.assert_close(made.averaged.embedding.weight, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muons_update_is_near_the_polar_factor(shape):
    matrix = tiny.noise(1).normal(*shape)
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - u @ v, 2) < 0.35


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_full_precision(precision):
    losses = []
    for name in (precision, "fp32"):
        made = trainer(precision=name, batch_size=4, clip_norm=1.0)
        losses.append([made.step(step).item() for step in range(3)])
    assert losses[0] == pytest.approx(losses[1], rel=0.05) and losses[0] != losses[1]


def test_a_large_batch_is_a_random_draw_that_is_sorted_within():
    lengths = np.random.default_rng(0).integers(3, 100, 40_000)
    for step in range(5):
        batch = lengths[BatchOrder(lengths, 3072, seed=0)[step]]
        assert (np.diff(batch) >= 0).all() and batch.mean() == pytest.approx(lengths.mean(), rel=0.04)


def test_running_out_of_memory_halves_the_pass_and_keeps_the_batch(capsys):
    squeezed, room = trainer(batch_size=7), 2
    loss = squeezed.model.loss

    def within_memory(batch, noise):
        if len(batch.source) > room:
            raise torch.OutOfMemoryError
        return loss(batch, noise)

    squeezed.model.loss = within_memory
    squeezed.backward(3)
    torch.testing.assert_close(tiny.gradients(squeezed.model), gradients())
    assert "in passes of 2 pairs" in capsys.readouterr().err
    room = 0
    with pytest.raises(UserError, match="single pair"):
        squeezed.backward(4)


def test_an_overflow_in_one_optimisers_gradients_spoils_no_weight():
    made = trainer(precision="fp16", optimizer="muon", clip_norm=1.0, batch_size=4)
    made.model.project_out[0].weight.register_hook(lambda gradient: gradient * torch.nan)
    made.scaler = torch.amp.GradScaler("cpu", init_scale=2.0)
    made.step(0)
    assert all(weight.isfinite().all() for weight in made.model.parameters())
