"""What sets Diffusion-LM, SeqDiffuSeq, DINOISER and CDCD apart. The contract test covers the rest."""

import math

import pytest
import torch
import torch.nn.functional as F

import tiny
from ardiff.diffusion.posterior import skip_transition
from ardiff.nn.layers import DecoderLayer
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

SOURCES = tiny.copying_pairs().sources[:3]


def untrained(family, tokens=24, **settings):
    return tiny.sensitive(tiny.model(family, tokens, **settings)).requires_grad_(False)


def watch(model):
    """A list that gets (z, time, draft, output) at each pass of the network."""
    passes, denoise = [], model.denoise

    def watched(z, time, draft, *rest):
        passes.append((z, time, draft, denoise(z, time, draft, *rest)))
        return passes[-1][-1]

    model.denoise = watched
    return passes


def test_without_its_layers_diffusion_lm_still_sees_the_time_and_genie_does_not(monkeypatch):
    monkeypatch.setattr(DecoderLayer, "forward", lambda self, x, *_: x)
    z, batch, inside = tiny.noise(1).normal(10, 8), tiny.batch(1), torch.ones(1, 10, dtype=torch.bool)
    ours, genie = untrained("diffusion-lm"), untrained("genie")
    early, late = (ours.denoise(z, torch.tensor([t]), None, inside, ours.encode(batch)) for t in (0.1, 0.9))
    assert (early - late).abs().amax(-1).min() > 0.01
    times = (genie.times(torch.full((1, 10), t)) for t in (200, 1800))
    assert torch.equal(*(genie.denoise(z, each, genie.encode(batch).memory) for each in times))


@pytest.mark.parametrize("family", ["diffusion-lm", "dinoiser"])
def test_candidates_take_the_likeliest_lengths_in_turn(family):
    model = untrained(family)
    model.length.weight.zero_()
    model.length.bias[:] = torch.tensor([9.0, 0, 3, 0, 0, 5, 0, 4, 0])  # no text is empty
    model.output_bias[:4] = -1e4
    (pool,) = tiny.decode(model, SOURCES[:1], k=5, length_beam=3)
    assert [len(text) for text in pool] == [5 + 1, 7 + 1, 2 + 1, 5 + 1, 7 + 1]  # with the end token's place


@pytest.mark.parametrize("family", ["seqdiffuseq", "cdcd"])
def test_half_of_the_training_rows_get_a_draft_that_has_no_gradient(family):
    model = tiny.model(family, 24)
    passes = watch(model)
    model.loss(tiny.batch(64), tiny.noise(64))
    (z, _, no_draft, first), (same_z, _, draft, _) = passes
    drafted = draft.flatten(1).any(1)
    assert no_draft is None and torch.equal(z, same_z) and 22 < drafted.sum() < 42 and not draft.requires_grad
    if family == "cdcd":
        first = F.linear(first, model.read_out_table, model.output_bias).softmax(-1) @ model.read_out_table
    torch.testing.assert_close(draft[drafted], first[drafted])


def test_seqdiffuseq_trains_each_position_on_its_own_schedule_and_records_no_padding():
    model, batch = tiny.model("seqdiffuseq", 24, target_length=12).train(), tiny.batch(8)
    model.schedule.alpha_bar[:, 3], model.schedule.alpha_bar[:, 4], model.alpha_bar[0] = 1, 0, 1
    passes = watch(model)
    model.loss(batch, tiny.noise(8))
    clean = (passes[0][0][:, 3:5] == model.embedding(batch.target[:, 3:5])).all(-1)
    assert clean.tolist() == [[True, False]] * 8
    counts = model.schedule.losses.newest[1].sum(1)
    assert counts.tolist() == F.pad(batch.target, (0, 12 - batch.target.shape[1])).count_nonzero(0).tolist()


def test_seqdiffuseq_decodes_on_each_positions_schedule_with_its_unrounded_prediction():
    model = untrained("seqdiffuseq", timesteps=9)
    model.schedule.alpha_bar.pow_(torch.linspace(0.5, 2, 10))
    passes, maker = watch(model), tiny.maker(model, steps=3)
    list(maker.run(maker.encode(SOURCES), tiny.noise(3), 1))
    (z, _, _, z_0), (following, time, draft, _), _ = passes
    draws = tiny.noise(3)
    assert torch.equal(z, draws.normal(10, 8)) and torch.equal(draft, z_0) and time == 5 / 9
    lam, mu, sigma = skip_transition(*model.schedule.alpha_bar[[8, 5], :, None])
    torch.testing.assert_close(following, lam * z + mu * z_0 + sigma.sqrt() * draws.normal(10, 8))


@pytest.mark.parametrize(
    ("every", "steps", "fits"),
    [(None, 600, [300, 400, 500]), (None, 120_001, [60_000, 80_000, 100_000]), (7, 30, [21, 28])],
)
def test_when_seqdiffuseq_refits(every, steps, fits):
    model, found = tiny.model({"name": "seqdiffuseq", "refit_every": every}), []
    model.schedule.refit, model.schedule.losses.keep = lambda: found.append(step), lambda: None
    for step in range(steps):
        model.after_step(step, steps)
    assert found == fits


def test_dinoiser_trains_from_a_floor_that_follows_its_embeddings():
    model, batch = untrained("dinoiser", tokens=24, embedding_size=24), tiny.batch(64)
    passes = watch(model)
    # At right angles δ² is 2. Adding a common direction of the same length halves it.
    for table, floor in [(torch.eye(24), (2 / 3) ** 0.5), (torch.eye(24) + 1 / 6, (1 / 2) ** 0.5)]:
        model.embedding.weight[:] = 3 * table
        model.loss(batch, tiny.noise(64))
        t = passes[-1][1]
        assert floor <= t.min() < floor + 0.02 and 0.98 < t.max() <= 1


def test_dinoisers_loss_counts_a_pass_without_a_draft_and_one_with_it():
    model, batch = untrained("dinoiser"), tiny.batch(1)
    passes, tokens = watch(model), batch.target[0, 1:]
    loss = model.loss(batch, tiny.noise(1))
    (_, _, no_draft, first), (_, _, draft, second) = passes
    assert no_draft is None and torch.equal(draft, first)
    table = F.normalize(model.embedding.weight) * 8**0.5
    rounding = F.cross_entropy(table[tokens] @ table.T + model.output_bias, tokens)
    length = model.length.loss(model.encode(batch), torch.tensor([len(tokens) - 1]))
    errors = sum(F.mse_loss(z_0[0], table[tokens]) for z_0 in (first, second))
    torch.testing.assert_close(loss, errors + 2 * rounding + length)


def test_cedi_tells_no_time_below_099_while_its_own_clock_falls():
    model = untrained("dinoiser")
    passes = watch(model)
    tiny.decode(model, SOURCES, steps=20)
    assert [time.item() for _, time, _, _ in passes] == pytest.approx([1 - i / 2000 for i in range(20)])
    (z, _, _, z_0), (following, _, draft, _) = passes[9:11]
    tau, t = 0.9955, 0.5005
    epsilon = (z - math.sqrt(1 - tau**2) * z_0) / tau
    torch.testing.assert_close(following, math.sqrt(1 - t**2) * z_0 + t * epsilon)
    assert torch.equal(draft, z_0)


def test_cdcds_loss_is_cross_entropy_alone_on_inputs_of_unit_variance_and_feeds_its_warp():
    model, batch = untrained("cdcd").train(), tiny.batch(64)
    passes = watch(model)
    loss = model.loss(batch, tiny.noise(64))
    z, time, _, h = passes[-1]
    for rows in (time < 0.3, time > 0.7):
        assert z[rows].square().mean().item() == pytest.approx(1, abs=0.15)
    logits = h @ (F.normalize(model.embedding.weight) * 8**0.5).T + model.output_bias
    losses = F.cross_entropy(logits.mT, batch.target, reduction="none").mean(1)
    torch.testing.assert_close(loss, losses.sum())
    by_bin = torch.zeros(100).index_add(0, (100 * time).long(), losses)
    torch.testing.assert_close(model.warp.losses.newest[0, 0], by_bin)


@pytest.mark.parametrize(("settings", "start"), [({}, 150), ({"initial_noise": 0.2}, 30)])
def test_euler_follows_the_warped_grid_along_the_exact_path_to_a_certain_token(settings, start):
    model = untrained("cdcd", embedding_size=64)
    model.output_bias[7] = 1e4
    model.warp.curve[:] = torch.linspace(0.005, 0.995, 100).square()
    passes, maker = watch(model), tiny.maker(model, steps=4, **settings)
    *_, last = maker.run(maker.encode(SOURCES), tiny.noise(3), 1)
    shares = [time.item() for _, time, _, _ in passes]
    assert shares == pytest.approx([1, 0.75**0.5, 0.5**0.5, 0.25**0.5], abs=1e-3)
    # Half the times that suit 256 dimensions. With a fixed ẑ_0, z − ẑ_0 shrinks in proportion to t.
    embedding, t = model.read_out_table[7], 0.5 * 300 ** shares[-1]
    expected = embedding + (start * tiny.noise(3).normal(10, 64) - embedding) * t / 150
    torch.testing.assert_close(passes[-1][0] * math.sqrt(1 + t**2), expected, atol=1e-3, rtol=1e-4)
    assert (last.tokens() == 7).all()


LEARNED = [({"name": "seqdiffuseq", "refit_every": 2}, "schedule.alpha_bar"), ("cdcd", "warp.curve")]


def trainer(family, **settings):
    given = TrainingSettings(steps=10, batch_size=6, ema_decay=0.9, **settings)
    return Trainer(tiny.model(family, 24), tiny.copying_pairs(), given, 0)


@pytest.mark.parametrize(("family", "learned"), LEARNED)
def test_learned_times_are_kept_with_the_weights_and_resume_exactly(family, learned):
    unbroken, resumed = trainer(family), trainer(family)
    for step in range(10):
        if step == 7:  # after one fit, and with losses gathered for the next
            resumed.restore({name: tensor.clone() for name, tensor in unbroken.state().items()})
        unbroken.step(step)
    for step in range(7, 10):
        resumed.step(step)
    torch.testing.assert_close(resumed.state(), unbroken.state(), atol=0, rtol=0)
    kept = unbroken.up_to_date_average().state_dict()[learned]
    assert torch.equal(kept, unbroken.model.get_buffer(learned))
    assert not torch.allclose(kept, tiny.model(family, 24).get_buffer(learned), atol=1e-3)


@pytest.mark.parametrize("family", ["seqdiffuseq", "cdcd"])
def test_a_pass_that_runs_out_of_memory_is_tallied_once(family):
    whole, squeezed = trainer(family), trainer(family)
    loss = squeezed.model.loss

    def fails_late(batch, noise):
        value = loss(batch, noise)
        if len(noise) > 2:
            raise torch.OutOfMemoryError
        return value

    squeezed.model.loss = fails_late
    whole.backward(0), squeezed.backward(0)
    assert whole.model.tallies()[0].any()
    torch.testing.assert_close(squeezed.model.tallies(), whole.model.tallies())
