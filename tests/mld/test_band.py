from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mld_monai.band import Band, BandGrid, context_weights
from mld_monai.geometry import Spacing
from mld_monai.region.tracing import BEND_COST, best_paths
from mld_monai.surfaces import Surfaces

quick = settings(max_examples=20, deadline=None, derandomize=True)


@quick
@given(st.floats(6, 30), st.floats(2, 8), st.floats(-0.1, 0.1))
def test_a_band_is_flat_and_goes_back_to_where_it_was(across, down, slope):
    columns, rows = 60, 300
    upper = np.tile(60.3 + slope * np.arange(columns, dtype=np.float32) * across / down, (2, 1))
    depth = ((np.arange(rows) - upper[..., None]) * down).astype(np.float32)
    surfaces = Surfaces(upper, upper + np.float32(200 / down), np.ones(upper.shape, bool))
    band = Band(depth, surfaces, Spacing(across, down), BandGrid())
    flat = band.take(depth)
    # Row 4 is the first under a margin of 24 µm, and its middle lies 3 µm deep.
    np.testing.assert_allclose(flat[..., 4:30], np.broadcast_to(3 + 6 * np.arange(26), flat[..., 4:30].shape), atol=0.3)
    mask = np.zeros(depth.shape, bool)
    band.put_back(90 - flat, surfaces.mask(rows), mask)
    clear = (np.abs(depth - 90) > 0.5) & (np.abs(depth) > 0.01)
    np.testing.assert_array_equal(mask[clear], ((depth >= 0) & (depth < 90))[clear])


def test_surfaces_and_masks_convert_both_ways():
    mask = np.zeros((3, 4, 9), bool)
    mask[0, 0, 2:5] = mask[0, 2, 4:9] = mask[2, 1, 0:1] = True
    surfaces = Surfaces.from_mask(mask)
    np.testing.assert_array_equal(surfaces.mask(9), mask)
    np.testing.assert_array_equal(surfaces.upper[0], [1.5, 2.5, 3.5, 3.5])


def test_context_averages_the_neighbours_and_mirrors_at_the_ends():
    values = np.array([1.0, 10, 100, 1000, 10000])
    np.testing.assert_allclose(context_weights(np.array([2, 0]), 5, 2) @ values, [[5.5, 100, 5500], [55, 1, 55]])
    np.testing.assert_allclose(context_weights(np.array([3]), 5, 0) @ values, [[1000, 1000, 1000]])


@quick
@given(st.integers(0, 1000))
def test_the_traced_path_is_the_best_of_all(seed):
    score = np.random.default_rng(seed).normal(size=(1, 4, 5)).astype(np.float32)

    def worth(path):
        return score[0, np.arange(4), path].sum() - BEND_COST * np.abs(np.diff(path)).sum()

    assert worth(best_paths(score)[0]) >= max(map(worth, product(range(5), repeat=4))) - 1e-5
