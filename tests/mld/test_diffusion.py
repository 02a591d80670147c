import numpy as np
import pytest
import torch
from monai.networks.schedulers import DDIMScheduler

from mld_monai.band import Band, BandGrid
from mld_monai.diffusion import LabelToImage, stack_noise
from mld_monai.generating import generate_band
from mld_monai.geometry import Spacing
from mld_monai.region import Orientation
from mld_monai.writing import write_case
from vessel_monai import segment
from vessel_monai.bundles import bundle_path
from vessel_monai.io import read_label, read_scan
from vessel_monai.training import find_training_data
from vessel_monai.weights import load_weights


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_a_perfect_f_l_has_no_loss_and_paints_its_label(prediction):
    scheduler = DDIMScheduler(800, prediction_type=prediction)

    def f_u(inputs, timesteps):
        return torch.zeros_like(inputs[:, :1]), inputs[:, :1]

    def f_l(inputs, timesteps):
        kept = scheduler.alphas_cumprod[timesteps].view(-1, 1, 1, 1)
        noisy, clean = inputs[:, :1], inputs[:, 1:2] / 2
        noise = (noisy - kept.sqrt() * clean) / (1 - kept).sqrt()
        return noise if prediction == "epsilon" else kept.sqrt() * noise - (1 - kept).sqrt() * clean

    torch.manual_seed(0)
    diffusion, label = LabelToImage(f_u, f_l, scheduler, sampling_steps=5), torch.rand(3, 1, 13, 10).round()
    assert diffusion.labelled_loss(label - 0.5, label, label, torch.ones(3)) < 1e-6
    torch.testing.assert_close(diffusion.generate(label, label, label, 15), label - 0.5, atol=1e-3, rtol=0)


def test_stack_noise_is_white_and_shares_only_its_coarse_part():
    torch.manual_seed(0)
    noise = stack_noise(torch.empty(12, 1, 96, 64), between_um=15)
    coarse = torch.nn.functional.avg_pool2d(noise, 8)
    assert noise.std() == pytest.approx(1, abs=0.02)
    assert (noise[..., 1:] * noise[..., :-1]).mean().abs() < 0.02
    assert (noise[1:] * noise[:-1]).mean() < 0.06
    assert (coarse[1:] * coarse[:-1]).mean() / coarse.var() > 0.35


def test_generated_bscans_follow_a_new_label_and_differ_as_real_neighbours_do(choroid_config, eye):
    diffusion = choroid_config("train").get_parsed_content("diffusion")
    for name, network in {"f_u": diffusion.unlabelled, "f_l": diffusion.labelled}.items():
        load_weights(network, bundle_path("choroid") / f"training_state/{name}.pt").eval()
    band = Band(Orientation().upright(eye.image), eye.surfaces, Spacing(16, 4.5, 20), BandGrid())
    own = band.take(Orientation().upright(eye.vessels)) > 0.5
    label = own[:, ::-1] & band.region
    torch.manual_seed(0)
    generated = generate_band(diffusion, band, label)

    def likeness(stack):
        return np.corrcoef(stack[1:][band.region[1:]], stack[:-1][band.region[1:]])[0, 1]

    assert generated[label & ~own].mean() < generated[own & band.region & ~label].mean() - 0.3
    assert likeness(generated) == pytest.approx(likeness(band.image), abs=0.15)


def test_the_workflow_writes_pairs_that_segment_and_train(choroid_config, eye, dice, tmp_path):
    write_case(tmp_path, "eye", eye.spacing_mm, scans=eye.image)
    settings = {"dataset_dir": tmp_path / "scans", "output_dir": tmp_path / "out", "bscans": 6, "sampling_steps": 8}
    choroid_config("train", "generate", **settings).get_parsed_content("generation")
    (item,) = find_training_data(tmp_path / "out", "choroid")
    image, label = read_scan(item["image"]).numpy()[0], read_label(item["label"]).numpy()[0] > 0
    changed = image != eye.image[..., 1:7]
    assert changed[eye.region[..., 1:7]].mean() > 0.8
    assert not changed[:, :40].any()
    assert dice(segment("choroid", item["image"]).mask.T > 0, label) > 0.85
