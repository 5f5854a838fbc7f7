import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smmseg.tiling import tiles


@given(st.lists(st.integers(1, 30), min_size=2, max_size=3), st.integers(8, 900), st.integers(0, 5))
def test_tiles_cover_a_grid_once_and_know_their_place_in_their_halo(grid, size, halo):
    numbers, visits = np.arange(np.prod(grid)).reshape(grid), np.zeros(grid)
    for tile in tiles(tuple(slice(0, n) for n in grid), size, halo, [1 + size % 4] * len(grid)):
        visits[tile.own] += 1
        np.testing.assert_array_equal(numbers[tile.padded][tile.inner], numbers[tile.own])
    assert (visits == 1).all()
