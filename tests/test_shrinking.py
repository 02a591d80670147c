import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from vessel_monai.shrinking import area_means, block_means


@pytest.mark.parametrize("order", ["C", "F"])
def test_block_means_do_not_depend_on_the_order_in_memory(order):
    image = np.array([[0, 2, 4, 6, 9], [2, 4, 6, 8, 11], [20, 22, 30, 40, 50]], np.uint8, order=order)
    np.testing.assert_array_equal(block_means(image, 2), [[2, 6, 10], [21, 35, 50]])
    np.testing.assert_array_equal(block_means(image > 4, 2), [[0, 0.75, 1], [1, 1, 1]])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    image=arrays(st.sampled_from([bool, np.uint8, np.int16]), array_shapes(min_dims=2, max_dims=2, max_side=20)),
    factor=st.integers(1, 7),
)
def test_block_means_continue_the_edge(image, factor):
    padded = np.pad(image, [(0, -side % factor) for side in image.shape], mode="edge")
    expected = padded.reshape(len(padded) // factor, factor, -1, factor).mean(axis=(1, 3))
    np.testing.assert_allclose(block_means(image, factor), expected, rtol=1e-6)


def test_the_sums_of_large_blocks_do_not_overflow():
    np.testing.assert_array_equal(block_means(np.full((300, 600), 255, np.uint8), 300), [[255, 255]])


def test_area_means_of_a_large_ramp_are_its_values_at_the_cells_centres():
    rows, columns = np.indices((120, 200))
    expected = (30 * np.arange(4) + 14.5)[:, None] + 1000 * (50 * np.arange(4) + 24.5)
    np.testing.assert_allclose(area_means(rows + 1000 * columns, 4), expected, rtol=1e-6)
