import numpy as np
import pytest

from vessel_monai.measure.sampling import reduce_image


@pytest.mark.parametrize("order", ["C", "F"])
def test_block_means_do_not_depend_on_the_order_in_memory(order):
    image = np.array([[0, 2, 4, 6, 9], [2, 4, 6, 8, 11], [20, 22, 30, 40, 50]], np.uint8, order=order)
    np.testing.assert_array_equal(reduce_image(image, 2), [[2, 6, 10], [21, 35, 50]])
    np.testing.assert_array_equal(reduce_image(image > 4, 2), [[0, 0.75, 1], [1, 1, 1]])
