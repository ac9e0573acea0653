"""`context: earlier`, in which a position is predicted from the others that settle no later than it does."""

import pytest
import torch
import torch.nn.functional as F

import tiny
from ardiff.core.limits import PAD
from ardiff.core.parts import Choice
from ardiff.diffusion.fitted_canvas import Room
from ardiff.models.architecture import Vocabulary
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Batch
from ardiff.nn.randomness import RowNoise

START, END, N = 1, 2, 10
SOURCES = tiny.copying_pairs().sources[:6]


def model(order="left-to-right", **options):
    shape = tiny.architecture({"name": "ardiff", "recipe": "fast", **options})
    blueprint = make_blueprint(shape.model_copy(update={"timestep_function": Choice(name=order)}))
    return tiny.sensitive(build_model(blueprint, Vocabulary(size=24, start=START, end=END, mask=3)))


@torch.no_grad()
def read_by_each(made, room=None):
    """For each position after the start token, those whose states change its prediction."""
    times, memory = made.times(made.timestep_table[None, 900]), made.encode(tiny.batch(1)).memory
    z = tiny.noise(1).normal(N, 8)
    usual, *moved = (made.denoise(z + push, times, memory, room)[0] for push in (0, *torch.eye(N)[..., None]))
    return [{other for other in range(1, N) if not moved[other][n].equal(usual[n])} for n in range(1, N)]


@pytest.mark.parametrize(
    ("order", "reads"),
    [
        ("left-to-right", lambda n, other: other < n),
        ("right-to-left", lambda n, other: other > n),
        ("uniform", lambda n, other: other != n),
        ("same-mean", lambda n, other: other != n),
        ("padding-slope", lambda n, other: other != n and other < max(n, 6)),
    ],
)
def test_a_position_reads_those_that_settle_no_later_and_never_itself(order, reads):
    made = model(order)
    assert read_by_each(made) == [{other for other in range(1, N) if reads(n, other)} for n in range(1, N)]
    assert made.reads_only_left == (order == "left-to-right")


def test_shuffled_positions_read_each_other_in_the_order_of_their_arrival():
    made = model("shuffled")
    arrival = (made.timestep_table > 0).sum(0)
    expected = [{other for other in range(1, N) if arrival[other] < arrival[n]} for n in range(1, N)]
    assert read_by_each(made) == expected != [set(range(1, n)) for n in range(1, N)]


def test_nothing_beyond_a_fitted_canvas_is_read():
    found = read_by_each(model("uniform", canvas="fitted"), Room.of(torch.tensor([6]), N, N))
    assert found[:5] == [set(range(1, 6)) - {n} for n in range(1, 6)]


@pytest.mark.parametrize(("order", "counts_padding"), [("left-to-right", False), ("right-to-left", True)])
def test_the_loss_leaves_out_the_padding_only_where_no_word_reads_it(order, counts_padding):
    made, noise, (source, target) = model(order), tiny.noise(6), tiny.batch()
    tokens, f = F.pad(target, (0, N - target.shape[1]), value=PAD), made.timestep_table[noise.integers(2010)]
    signal = made.alpha_bar[f][..., None]
    z = signal.sqrt() * made.embeddings[tokens] + (1 - signal).sqrt() * noise.normal(N, 8)
    h = made.denoise(z, made.times(f), made.encode(Batch(source, target)).memory)
    errors = F.cross_entropy((h @ made.embeddings.T + made.output_bias).mT, tokens, reduction="none")
    expected = (errors if counts_padding else errors[tokens != PAD]).sum() / N
    assert (tokens == PAD).any()
    torch.testing.assert_close(made.loss(Batch(source, target), tiny.noise(6)), expected)


@torch.inference_mode()
def one_at_a_time(made, source):
    """Each token is the likeliest after the finished ones to its left."""
    source, tokens = torch.tensor([source]), torch.zeros(1, N, dtype=torch.long)
    memory, times = made.encode(Batch(source, source[:, :0])).memory, made.times(tokens)
    for n in [0] * 5 + list(range(1, N)):  # the start token reads itself, and so takes several passes
        h = made.denoise(made.alpha_bar[0].sqrt() * made.embeddings[tokens], times, memory)
        tokens[0, n] = (h[0, n] @ made.embeddings.T + made.output_bias).argmax()
    written = tokens[0].tolist()
    return [token for token in written[: [*written, END].index(END)] if token > 3]


def test_enough_steps_without_noise_give_the_text_that_one_token_at_a_time_does():
    made = tiny.copier("fast")
    sources = [*SOURCES, [1, 9, 9, 9, 5, 5, 9, 9, 9, 9, 9, 2], [1, 2]]  # it has seen none like the last two
    found = tiny.decode(made, sources, steps=60, noise_temperature=0, merge_repeats=False)
    assert found == [[one_at_a_time(made, source)] for source in sources]


@torch.inference_mode()
def last_tokens(made, k=8, **settings):
    maker = tiny.maker(made, steps=3, noise_temperature=3.0, **settings)
    *_, last = maker.run(maker.encode(SOURCES[:1]), RowNoise.for_rows([7], range(k), tiny.CPU), k)
    return last.tokens().tolist()


def test_a_text_ends_at_its_first_end_token():
    made = model()
    made.output_bias.data[END] += 3
    ended = [row[row.index(END) + 1 :] for row in last_tokens(made, 40) if END in row[:-2]]
    assert ended and all(set(rest) == {PAD} for rest in ended)


def test_a_doubled_token_is_written_once_unless_that_is_turned_off():
    made = model()
    made.output_bias.data[7] += 1000
    assert last_tokens(made, 1) == [[7] + [PAD] * (N - 1)]
    assert last_tokens(made, 1, merge_repeats=False) == [[7] * N]
