from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardiff.diffusion.timestep import skip_grid, with_longer_walk
from ardiff.diffusion.timesteps.left_to_right import LeftToRight
from ardiff.diffusion.timesteps.padding_slope import PaddingSlope
from ardiff.diffusion.timesteps.right_to_left import RightToLeft
from ardiff.diffusion.timesteps.same_mean import SameMean
from ardiff.diffusion.timesteps.shuffled import Shuffled
from ardiff.diffusion.timesteps.uniform import Uniform


@pytest.mark.parametrize("anchor", [1, 2, 3])
@pytest.mark.parametrize(("N", "T"), [(3, 2), (6, 50), (90, 2000), (180, 2000)])
def test_f_is_monotone_and_runs_from_clean_to_pure_noise(N, T, anchor):
    f = LeftToRight(anchor=anchor).table(N, T)
    assert f.shape == (T + N, N)
    assert (np.diff(f, axis=0) >= 0).all() and (np.diff(f, axis=1) >= 0).all()
    assert (f[0] == 0).all() and (f[-1] == T - 1).all()


@given(st.sampled_from([1, 2, 3]), st.integers(0, 2049), st.integers(0, 49))
def test_f_lies_on_the_line_from_the_start_point_to_the_anchor(anchor, t, n):
    (n_s, t_s), (n_e, t_e) = (49 - t, 0) if t < 50 else (0, min(t - 49, 1999)), (50 * anchor, 1999)
    on_line = t_s + Fraction(t_e - t_s, n_e - n_s) * (n - n_s)
    assert abs(LeftToRight(anchor=anchor).table(50, 2000)[t, n] - max(0, on_line)) <= 0.5


def test_genie_gives_every_token_the_sentences_timestep():
    assert Uniform().table(2, 3).tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("function", "row"),
    [
        (LeftToRight(), [0, 10, 20, 30, 40]),
        (RightToLeft(), [40, 30, 20, 10, 0]),
        (RightToLeft(anchor=1), [80, 60, 40, 20, 0]),
        (SameMean(), [20] * 5),
        (PaddingSlope(), [10, 10, 10, 30, 40]),
        (PaddingSlope(text_share=0.01), [0, 10, 20, 30, 40]),
    ],
)
def test_each_order_at_the_level_where_the_line_starts_at_the_corner(function, row):
    assert function.checked(5, 101)[4].tolist() == row


def test_a_shuffled_order_is_the_same_at_every_level_and_follows_its_seed():
    usual, shuffled = LeftToRight().table(20, 100), Shuffled().checked(20, 100)
    order = shuffled[19].argsort()
    assert (shuffled[:, order] == usual).all() and abs(np.corrcoef(order, range(20))[0, 1]) < 0.5
    assert (Shuffled().table(20, 100) == shuffled).all() and (
        Shuffled(seed=1).table(20, 100) != shuffled
    ).any()


def test_the_releases_grid_where_it_is_even_enough():
    assert skip_grid(2050, 4) == [2049, 1537, 1025, 513, 0]
    assert skip_grid(2050, 2049) == list(range(2049, -1, -1))


def test_every_step_count_has_a_grid_without_a_huge_jump():
    for steps in range(1, 2050):
        grid = skip_grid(2050, steps)
        jumps = [t - s for t, s in pairwise(grid)]
        assert (len(jumps), grid[0], grid[-1]) == (steps, 2049, 0)
        assert min(jumps) >= 1 and max(jumps) <= 2 * 2050 / steps


@pytest.mark.parametrize("share", [0.3, 0.8])
def test_a_longer_walk_moves_the_start_point_evenly_along_the_positions(share):
    N, T = 20, 2000
    f = with_longer_walk(LeftToRight().table(N, T), T, share)
    assert f.shape == (T + N, N) and not f[0].any() and (f[-1] == T - 1).all() and (f[1:] >= f[:-1]).all()
    for level in range(0, int(share * (T + N)), 37):
        n_s = (N - 1) * (1 - level / (share * (T + N - 1)))
        on_line = [max(0, (T - 1) * (n - n_s) / (2 * N - n_s)) for n in range(N)]
        assert f[level] == pytest.approx(on_line, abs=2)


def test_a_table_without_a_walk_or_with_enough_of_one_stays_as_it_is():
    for table, share in ((Uniform().table(20, 50), 0.8), (LeftToRight().table(20, 50), 0.2)):
        assert (with_longer_walk(table, 50, share) == table).all()
