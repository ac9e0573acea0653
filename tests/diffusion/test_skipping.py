import pytest
import torch

from ardiff.diffusion.posterior import ddim_transition, skip_transition
from ardiff.diffusion.schedules.sqrt import SquareRoot
from ardiff.diffusion.skipping import Jumps
from ardiff.diffusion.timestep import skip_grid
from ardiff.diffusion.timesteps.left_to_right import LeftToRight
from ardiff.diffusion.timesteps.uniform import Uniform
from ardiff.nn.rounding import BestToken
from tiny import noise

N, T = 12, 2000
TRANSITIONS = {"skip": skip_transition, "ddim": ddim_transition}
TABLES = {"uniform": Uniform().table(N, T)} | {a: LeftToRight(anchor=a).table(N, T) for a in (1, 2, 3)}


def states(z_0, table, steps, sampler):
    f, draws = torch.from_numpy(table[skip_grid(len(table), steps)]), noise(len(z_0))

    def draw():
        return draws.normal(*z_0.shape[1:])

    jumps = Jumps.of(f, SquareRoot().alpha_bar(T), TRANSITIONS[sampler], z_0)
    return f, list(jumps.states(lambda z, i: z_0, draw(), draw))


@pytest.mark.parametrize("sampler", ["skip", "ddim"])
@pytest.mark.parametrize("table", TABLES)
def test_a_perfect_denoiser_recovers_its_target_at_any_step_count(table, sampler):
    embeddings = noise(200, key=1).normal(16)
    target = torch.arange(3 * N).view(3, N) * 5
    for steps in (1, 2, 3, 20, 700, len(TABLES[table]) - 1):
        _, path = states(embeddings[target], TABLES[table], steps, sampler)
        assert len(path) == steps
        assert torch.equal(BestToken.nearest(embeddings)(path[-1]), target)


def test_a_perfect_denoiser_passes_through_the_forward_processs_distributions():
    f, path = states(torch.full((4000, N, 4), 2.0), TABLES[2], 5, "skip")
    for alpha_bar, z in zip(SquareRoot().alpha_bar(T)[f[1:-1]].float(), path, strict=False):
        torch.testing.assert_close(z.mean((0, 2)), 2 * alpha_bar.sqrt(), atol=0.03, rtol=0)
        torch.testing.assert_close(z.var((0, 2)), 1 - alpha_bar, atol=0, rtol=0.05)


def test_a_token_that_has_arrived_follows_later_predictions_only_if_it_is_revised():
    f, alpha_bar, z = torch.tensor([[9, 9], [0, 5], [0, 0]]), SquareRoot().alpha_bar(10), torch.zeros(1, 2, 1)
    kept = Jumps.of(f, alpha_bar, skip_transition, z)
    paths = [
        list(jumps.states(lambda z, i: torch.full_like(z, (1, -1)[i]), z, lambda: z))
        for jumps in (kept, kept.revising(f, alpha_bar))
    ]
    assert paths[0][0][0, 1] == paths[1][0][0, 1] and paths[0][1][0, 0] == paths[0][0][0, 0] > 0
    assert paths[1][1].flatten().tolist() == pytest.approx([-float(alpha_bar[0].sqrt())] * 2)


def test_a_row_follows_its_own_columns_whatever_its_batchs_are():
    f = torch.tensor([[9, 9], [9, 7], [5, 5], [0, 0]])  # the first column waits a step

    def last_noisy_state(f, columns, rows):
        draws, z, alpha_bar = noise(rows), torch.ones(rows, 1, 4), SquareRoot().alpha_bar(10)
        process = Jumps.of(f, alpha_bar, skip_transition, z).states(
            lambda z, _: z, z, lambda: draws.normal(1, 4), columns
        )
        return list(process)[-2]

    together = last_noisy_state(f, torch.tensor([[0], [1]]), 2)
    torch.testing.assert_close(together[0], last_noisy_state(f, torch.tensor([[0]]), 1)[0])
    torch.testing.assert_close(together[1], last_noisy_state(f[:, 1:], None, 2)[1])
