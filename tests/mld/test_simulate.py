import cc3d
import numpy as np
import pytest

from mld_monai.simulate import UNSEEN_STYLES, random_device, simulate_scan


def test_a_seed_decides_the_scan():
    first, again, other = (simulate_scan(seed, (40, 90, 2), (0.02, 0.01, 0.03)).image for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).mean() > 0.3


def test_the_truth_fits_the_picture(eye):
    assert eye.region.sum(1).mean() * 4.5 == pytest.approx(260, rel=0.25)
    assert (eye.vessels & ~eye.region).sum() < 1e-3 * eye.vessels.sum()
    layer = eye.region & (np.abs(eye.region.cumsum(1) - 25) < 5)
    assert eye.image[layer & eye.vessels].mean() < eye.image[layer & ~eye.vessels].mean() - 5


def test_vessels_are_a_network_in_three_dimensions(eye):
    sizes = np.bincount(cc3d.connected_components(eye.vessels).ravel())[1:]
    assert sizes.max() > 0.3 * sizes.sum()


def test_training_never_draws_an_unseen_style():
    rng = np.random.default_rng(0)
    drawn = [vars(random_device(rng)) for _ in range(2000)]
    for device in UNSEEN_STYLES.values():
        new = int(device.exponent not in {settings["exponent"] for settings in drawn})
        for name, value in vars(device).items():
            values = np.array([settings[name] for settings in drawn])
            new += np.any((value < values.min(0)) | (value > values.max(0)))
        assert new >= 2
