import numpy as np
import pytest
import torch

from darl_monai.inferer import DarlInferer
from darl_monai.modalities import Angiography, Fundus
from darl_monai.modalities.framing import black_level
from darl_monai.networks.contrast import LocalContrast
from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.networks.turning import both_ways_up


def dark_is_vessel(image):
    return 20 * (0.7 - image / image.flatten(1).median(dim=1).values.view(-1, 1, 1, 1))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("shape", [(300, 210), (512, 512), (700, 1100)])
def test_the_mask_comes_back_in_place_at_any_size(shape):
    x, y = torch.meshgrid(*(torch.linspace(0, 1, side) for side in shape), indexing="ij")
    vessel = ((x - 0.2 - 0.5 * y**2).abs() < 0.03) & (y < 0.8)
    image = 200 - 120 * vessel + x + y
    mask = DarlInferer(Angiography())(image[None, None], dark_is_vessel)
    assert mask.dtype == torch.uint8
    assert dice(mask[0, 0].bool(), vessel) > 0.98


def test_a_half_turn_cancels_a_networks_drift():
    def drifting(image):
        return dark_is_vessel(image).roll((2, -1), (2, 3))

    x, y = torch.meshgrid(torch.arange(512), torch.arange(384), indexing="ij")
    spots = torch.stack([torch.exp(-((x - 90 * n) ** 2 + (y - 300) ** 2) / 400) for n in (1, 4)], dim=-1)
    cine = (200 - 150 * spots + (x + y)[..., None] / 1000)[None, None]
    for half_turn, drift in ((True, [0, 0]), ("false", [-1, 2])):
        mask = DarlInferer(Angiography(), half_turn=half_turn)(cine, drifting)[0, 0]
        centres = np.array([np.argwhere(mask[..., frame].numpy()).mean(axis=0) for frame in range(2)])
        np.testing.assert_allclose(centres - drift, [[90, 300], [360, 300]], atol=0.05)


def test_scaling_once_for_both_ways_up_changes_no_logit():
    torch.manual_seed(0)
    network, picture = VesselSegmenter([8, 16]).eval(), torch.rand(1, 1, 48, 80).cumsum(3)
    with torch.no_grad():
        found = both_ways_up(network, picture)
    # With gradients on, nothing is added in place either.
    torch.testing.assert_close(found, (network(picture) + network(picture.flip(2, 3)).flip(2, 3)) / 2)


def test_each_frame_of_a_cine_is_segmented_alone():
    cine = 200 + torch.rand(1, 1, 90, 60, 4)
    for frame in range(4):
        cine[0, 0, 10 + 15 * frame : 18 + 15 * frame, 5:50, frame] = 80
    assert dice(DarlInferer(Angiography())(cine, dark_is_vessel).bool(), cine < 100) > 0.98


def test_the_margins_of_a_screen_capture_change_nothing():
    frame = 200 + torch.rand(1, 1, 128, 128)
    frame[..., 30:36, 10:100] = 80
    inferer = DarlInferer(Angiography())
    wide = inferer(torch.nn.functional.pad(frame, (0, 0, 70, 30)), dark_is_vessel)
    assert torch.equal(wide, torch.nn.functional.pad(inferer(frame, dark_is_vessel), (0, 0, 70, 30)))


@pytest.mark.parametrize("grain", [0, 3], ids=["black", "compressed"])
def test_a_black_shutter_hides_no_faint_vessel(grain):
    frame = 150 + torch.rand(1, 1, 512, 512, generator=torch.Generator().manual_seed(0))
    shuttered = grain * (frame - 150)
    shuttered[..., 20:480, 40:500] = frame[..., 20:480, 40:500]
    shuttered[..., 200:208, 100:400] -= 12
    mask = DarlInferer(Angiography())(shuttered, lambda grey: -LocalContrast()(grey) - 0.5)
    assert mask[..., 200:208, 100:400].all() and mask.sum() == 8 * 300


def test_a_shutter_that_closes_during_a_run_hides_nothing_before():
    cine = 200 + torch.rand(1, 1, 128, 128, 5)
    cine[..., 100:106, 20:110, 0] = 80
    cine[..., 90:, :, 1:] = 0
    mask = DarlInferer(Angiography())(cine, dark_is_vessel)
    assert dice(mask[..., 0].bool(), cine[..., 0] < 100) > 0.98


def test_an_abdomen_that_passes_a_twenty_fifth_of_the_light_is_no_shutter():
    frame = torch.full((1, 1, 512, 512), 4000.0)
    frame[..., 340:] = 160
    frame[..., 100:400, 440:448] = 40
    mask = DarlInferer(Angiography())(frame, lambda grey: -LocalContrast()(grey) - 0.1)[..., 430:]
    assert mask[..., 100:400, 10:18].all() and mask.sum() == 8 * 300


def test_a_plain_bright_background_is_no_shutter():
    phantom = torch.full((1, 1, 300, 300), 200.0)
    phantom[..., 140:150, 30:250] = 80
    assert Angiography().frame(phantom).shape == (300, 300)


def test_specks_go_and_pieces_beyond_a_faint_gap_stay():
    logits = torch.full((1, 1, 512, 512), -9.0)
    logits[..., 100:110, 50:300] = logits[..., 100:110, 310:330] = logits[..., 300:310, 310:330] = 3
    logits[..., 100:110, 300:310] = -0.5
    inferer = DarlInferer(Angiography(), threshold=0.5, link_threshold=0.25, smallest_piece=400)
    mask = inferer(torch.rand(1, 1, 512, 512), lambda image: logits)[0, 0].T
    assert mask.sum() == mask[100:110].sum() == 2500 + 200


@pytest.mark.parametrize(("unsure_rows", "kept"), [(1, 900), (2, 0)])
def test_a_long_thin_line_goes_if_the_network_is_unsure_of_it(unsure_rows, kept):
    logits = torch.full((1, 1, 384, 512), -9.0)
    logits[..., 100 : 103 + unsure_rows, 50:350] = -1
    logits[..., 100:103, 50:350] = 2
    inferer = DarlInferer(Angiography(), link_threshold=0.1, smallest_piece=1500, long_piece=280)
    assert inferer(torch.rand(1, 1, 512, 384), lambda image: logits).sum() == kept


@pytest.mark.parametrize("scale", [1, 2])
def test_a_long_thin_vessel_stays_where_a_larger_blot_goes(scale):
    logits = torch.full((1, 1, 384, 512), -9.0)
    logits[..., 100:103, 50:350] = logits[..., 200:230, 50:90] = logits[..., 300:304, 50:300] = 9
    inferer = DarlInferer(Angiography(), smallest_piece=1500, long_piece=280)
    mask = inferer(torch.rand(1, 1, 512 * scale, 384 * scale), lambda image: logits)[0, 0].T
    assert mask.sum() == mask[: 150 * scale].sum() == pytest.approx(900 * scale**2, abs=4)


@pytest.mark.parametrize("scale", [1, 3])
def test_a_fundus_is_read_from_its_green_channel_and_its_rim_is_no_vessel(scale):
    x, y = (np.indices((330 * scale, 250 * scale)) + 0.5) / scale
    field = np.hypot(x - 180, y - 120) < 130
    vessel = (abs(y - 60 - 0.3 * x) < 4) & (abs(x - 180) < 90)
    red_only = abs(x - 140) < 4
    photograph = np.stack([220 - 150 * red_only, 120 - 72 * vessel, np.full(x.shape, 30)]) * field
    mask = DarlInferer(Fundus())(torch.tensor(photograph, dtype=torch.uint8)[None], dark_is_vessel)
    assert dice(mask[0, 0].numpy() > 0, vessel) > 0.97


def test_a_sliver_is_refused():
    with pytest.raises(ValueError, match="300×6 pixels"):
        DarlInferer(Angiography())(torch.rand(1, 1, 300, 6), dark_is_vessel)


def test_black_is_judged_over_all_frames():
    cine = torch.full((3, 1, 20, 30), 1100.0)
    cine[1, 0, 4, 7], cine[2, 0, 9, 1] = 1000, 1200
    assert black_level(cine[:, :, 2:]) == 600
