import numpy as np
import pytest
import torch

from darl_monai.networks.anchoring import refine
from darl_monai.networks.contrast import LocalContrast
from darl_monai.networks.darl import DarlNetwork
from darl_monai.networks.discriminator import Discriminator, ReplayPool
from darl_monai.networks.generator import SwitchableSpade


def narrow():
    torch.manual_seed(0)
    return DarlNetwork(8, (1, 2), 1, (), 8, 8).eval()


def test_the_noise_follows_the_published_schedule():
    signal = np.cumprod(1 - np.linspace(1e-6, 1e-2, 2000))[[0, 199, 1999]]
    noisy = narrow().add_noise(torch.ones(3, 1, 1, 1), torch.tensor([0, 199, 1999]), torch.full((3, 1, 1, 1), 2.0))
    np.testing.assert_allclose(noisy.flatten(), signal**0.5 + 2 * (1 - signal) ** 0.5, rtol=1e-4)


def test_s_spade_is_instance_norm_without_a_mask_and_follows_the_mask_with_one():
    torch.manual_seed(0)
    spade, features = SwitchableSpade(3, 4), 5 + torch.randn(2, 3, 12, 20)
    torch.testing.assert_close(spade(features, None), torch.nn.functional.instance_norm(features), atol=1e-5, rtol=0)
    layout = torch.zeros(2, 2, 12, 20)
    changed = layout.clone()
    changed[:, 1, 2, 15] = 1
    difference = (spade(features, layout) - spade(features, changed)).abs().sum(dim=(0, 1))
    assert difference[2, 15] > 0
    assert difference[:, :12].max() == 0


def test_inference_runs_each_lattice_alone_at_step_zero():
    network, image = narrow(), torch.rand(1, 1, 32, 48)
    with torch.no_grad():
        lattice, _ = network.generate(2 * image[:, :, 1::2, ::2] - 1, torch.zeros(1, dtype=torch.long))
        torch.testing.assert_close(2 * network(image).sigmoid()[:, :, 1::2, ::2] - 1, lattice.tanh())
        assert network(image[:, :, :29, :41]).shape == (1, 1, 29, 41)


def test_a_discriminators_losses_are_least_squares():
    discriminator = Discriminator(4)
    discriminator.forward = lambda image: image
    assert discriminator.generator_loss(torch.tensor([-1.0])) == 4
    assert discriminator.own_loss(real=torch.tensor([0.5]), fake=torch.tensor([-1.0])) == (0.25 + 1) / 2


def test_a_full_pool_shows_earlier_fakes_half_of_the_time():
    torch.manual_seed(0)
    pool = ReplayPool(5)
    earlier = [pool.exchange(torch.tensor([[float(number)]])).item() < number for number in range(400)]
    assert not any(earlier[:5])
    assert np.mean(earlier) == pytest.approx(0.5, abs=0.08)
    assert len(pool.state_dict()["fakes"]) == 5


def test_path_b_cannot_paint_a_vessel_away():
    mask = -torch.ones(1, 1, 8, 12)
    mask[..., 2:6, :] = 1
    composite = torch.ones(1, 1, 16, 24)
    composite[..., 4:12, :] = np.exp(-0.3)
    refined = refine(composite, mask, mask)
    assert refined[..., 5:11, :].max() < 0.9 * refined[..., :3, :].min()


@pytest.mark.parametrize("gain", [1e-3, 257.0])
def test_local_contrast_does_not_depend_on_the_unit(gain):
    image = torch.rand(1, 1, 40, 72, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(LocalContrast()(gain * image), LocalContrast()(image), atol=1e-3, rtol=0)
