import logging
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import LoadImage
from toy_inference import angiogram, cine, cine_truth, make_bundle, save, vessel_truth, write_weights

import vessel_monai
from vessel_monai.errors import InputError
from vessel_monai.inference import predictors
from vessel_monai.networks import ShuffleUNet


@pytest.mark.parametrize(
    "form",
    [
        lambda pixels: pixels,
        lambda pixels: pixels / 255,
        lambda pixels: np.dstack([pixels] * 3),
        lambda pixels: np.asfortranarray(pixels[::-1])[::-1],
        lambda pixels: pixels.astype(">u2"),
        lambda pixels: torch.tensor(pixels, dtype=torch.float32, requires_grad=True),
    ],
)
def test_an_arrays_mask_has_the_arrays_axes(bundle, form):
    np.testing.assert_array_equal(vessel_monai.segment("angio", form(angiogram()), bundle=bundle).mask, vessel_truth())


def test_a_path_and_a_series_of_paths(bundle, tmp_path):
    paths = [save(tmp_path / f"in/{at}.png", frame) for at, frame in enumerate(cine())]
    single = vessel_monai.segment("angio", str(paths[0]), bundle=bundle, spacing=(0.2, 0.2))
    np.testing.assert_array_equal(single.mask, vessel_truth())
    assert single.measurements["mean_diameter_mm"] == pytest.approx(0.8, abs=0.1)
    series = vessel_monai.segment("angio", paths, bundle=bundle, key_frame=3)
    np.testing.assert_array_equal(series.mask, cine_truth())
    assert series.measurements["key_frame"] == 3
    assert not (bundle / "eval").exists()


def test_a_metatensor_gives_a_metatensor_in_its_geometry(tmp_path):
    affine = torch.diag(torch.tensor([0.012, -0.004, 0.05, 1], dtype=torch.float64))
    volume = MetaTensor(cine().T[None], affine=affine)
    done = vessel_monai.segment("choroid", volume, bundle=make_bundle(tmp_path, "choroid"), eye_side="OD")
    np.testing.assert_array_equal(done.mask[0], cine_truth().T)
    assert torch.equal(done.mask.affine, affine)
    assert done.region.shape == volume.shape
    assert (done.measurements["spacing_mm"], done.measurements["eye_side"]) == ([0.012, 0.004, 0.05], "right")
    assert done.maps["enface_cvi"].shape == (5, 56)
    np.testing.assert_array_equal(volume[0], cine().T)


@pytest.mark.parametrize("channel_first", [False, True])
def test_what_monais_own_reader_loads(bundle, tmp_path, channel_first):
    image = LoadImage(ensure_channel_first=channel_first)(save(tmp_path / "a.png", angiogram()))
    done = vessel_monai.segment("angio", image, bundle=bundle)
    np.testing.assert_array_equal(done.mask[0], vessel_truth().T)
    assert done.measurements["spacing_mm"] is None


def test_threads_share_one_load_of_the_weights_until_they_change(bundle, monkeypatch):
    loads, load_weights = [], predictors.load_weights
    monkeypatch.setattr(predictors, "load_weights", lambda *given: loads.append(1) or load_weights(*given))
    with ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(lambda frame: vessel_monai.segment("angio", frame, bundle=bundle).mask, cine(12)))
    np.testing.assert_array_equal(masks, cine_truth(12))
    assert len(loads) == 1
    write_weights(bundle, gain=10)
    np.testing.assert_array_equal(vessel_monai.segment("angio", angiogram(), bundle=bundle).mask, 1 - vessel_truth())


def global_state():
    root = logging.getLogger()
    return (
        (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.cudnn.benchmark, torch.get_default_dtype()),
        (root.level, list(root.handlers), list(warnings.filters)),
    )


def test_no_global_state_changes_and_nothing_is_printed(bundle, capfd):
    segment = vessel_monai.segment
    before = global_state()
    segment("angio", angiogram(), bundle=bundle)
    assert global_state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("nowhere.png", {}, "nowhere.png: there is no such file"),
        (np.zeros((40, 56)), {}, "blank"),
        (np.zeros(9), {}, "not an image"),
        (angiogram(), {"treshold": 1}, "did you mean threshold"),
        (cine(), {"key_frame": 5}, "outside its frames"),
    ],
)
def test_a_refusal_is_an_input_error_with_the_cause(bundle, image, options, message):
    with pytest.raises(InputError, match=message):
        vessel_monai.segment("angio", image, bundle=bundle, **options)


def test_folding_the_norms_keeps_the_output():
    torch.manual_seed(0)
    network, images = ShuffleUNet(widths=(4, 8, 8)), torch.rand(2, 1, 30, 22)
    network(3 * images)  # moves the running statistics
    expected = network.eval()(images)
    folded = predictors.for_inference(network)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in folded.modules())
    torch.testing.assert_close(folded(images), expected)


def test_an_inferers_folded_copy_is_the_commands_network_and_spares_the_callers():
    network, images = ShuffleUNet(widths=(4, 8, 8)), torch.rand(2, 1, 30, 22)
    network(3 * images)
    assert predictors.folded(network) is network
    names = list(network.eval().state_dict())
    copy = predictors.folded(network)
    assert list(network.state_dict()) == names != list(copy.state_dict())
    assert predictors.folded(copy) is copy
    assert torch.equal(copy(images), predictors.for_inference(network)(images))
