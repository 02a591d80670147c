import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.data import MetaTensor
from monai.transforms import Compose
from scipy.ndimage import binary_dilation, distance_transform_edt

from darl_monai.modalities import Angiography, Fundus
from darl_monai.synthesis.coronary import catheter_shaft, coronary_tree, sinus_rim
from darl_monai.synthesis.phantoms import compose_phantom
from darl_monai.synthesis.trees import Habit, Sprouts, grow_tree
from darl_monai.synthesis.tubes import Tubes, footprint, path_length
from darl_monai.transforms import RandFractalMask, RandFractalMaskd, RandVesselTree, RandVesselTreed

SHAPE = (70, 110)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(radius=st.floats(2.5, 12), angle=st.floats(0, 2 * np.pi))
def test_a_straight_tube_casts_its_chord_and_covers_its_width(radius, angle):
    direction, centre = np.exp(1j * angle), 33.3 + 52.6j
    tube = Tubes(centre + direction * np.arange(-100, 100), np.full(200, radius), np.ones(200))
    rows, columns = np.indices(SHAPE)
    distance = abs(((rows + 1j * columns - centre) / direction).imag)
    inner = distance < radius - 1
    chord = 2 * np.sqrt(radius**2 - distance[inner] ** 2)
    np.testing.assert_allclose(path_length(tube, SHAPE)[inner], chord, atol=1.1)
    covered = footprint(tube, SHAPE)
    assert covered[distance < radius - 0.5].all()
    assert not covered[distance > radius + 0.5].any()


def test_coronary_trees_branch_and_taper():
    for seed in range(5):
        tree, labelled = coronary_tree(np.random.default_rng(seed), heading=0.0)
        assert (abs(np.diff(tree.position)) > 1.001).sum() >= 3
        assert tree.radius[:30].mean() > 2 * np.percentile(tree.radius, 10)
        assert 0 < len(labelled.radius) < len(tree.radius)


def test_a_thin_vessel_meanders_along_its_course_and_a_thick_one_is_too_stiff():
    def path(radius, seed):
        trunk = Sprouts(*(np.array([value]) for value in (0j, 0.0, radius, 600.0, 1.0, 0.0)))
        habit = Habit(0, 0, 0, np.inf, (0.5, 0.5), 50, narrowed=0, thinnest=1, unevenness=0, meandering=1.5)
        return grow_tree(np.random.default_rng(seed), trunk, habit).tubes.position[50:400]

    for seed in range(10):
        thin, thick = path(2.5, seed), path(13.0, seed)
        swings = np.angle(np.diff(thin))
        assert 0.3 < np.ptp(swings) / 2 <= 1.5
        # Waves of 25 to 55 pixels turn 13 to 28 times in 350.
        assert 9 <= np.count_nonzero(np.diff(swings > swings.mean())) <= 34
        assert abs(thick[-1] - thick[0]) > 0.99 * 349


def test_even_the_thinnest_plain_trunk_is_labelled():
    for seed in range(200):
        _, labelled = coronary_tree(np.random.default_rng(seed), heading=0.0, plain=True)
        assert abs(labelled.position).min() < 2


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_a_catheters_shaft_crosses_the_whole_view_at_a_known_depth(seed):
    shadow = path_length(catheter_shaft(np.random.default_rng(seed), 33 + 52j), SHAPE)
    assert shadow[33, 52] == pytest.approx(1, abs=0.1)
    rim = np.concatenate([shadow[0], shadow[:, -1], shadow[-1, ::-1], shadow[::-1, 0]]) > 0.3
    assert (rim & ~np.roll(rim, 1)).sum() == 2


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), heading=st.floats(0, 2 * np.pi))
def test_dye_in_the_sinus_lies_behind_the_ostium_and_to_both_sides(seed, heading):
    rim = sinus_rim(np.random.default_rng(seed), 30 + 70j, heading)
    seen_along_the_artery = (rim.position - (30 + 70j)) / np.exp(1j * heading)
    assert seen_along_the_artery.real.max() < 0
    assert seen_along_the_artery.imag.min() < -5 and seen_along_the_artery.imag.max() > 5


@pytest.mark.parametrize("modality", [Angiography(), Fundus()], ids=lambda modality: modality.kind)
def test_a_composite_is_darker_under_its_mask_than_beside_it(modality, monkeypatch):
    monkeypatch.setattr("darl_monai.synthesis.angiograms.LAYER_COUNT", 2)
    monkeypatch.setattr("darl_monai.synthesis.photographs.LAYER_COUNT", 2)
    composites = [modality.compose(np.random.default_rng(seed), [], 160) for seed in range(12)]
    filled = [(composite.image, composite.mask > 0) for composite in composites if composite.mask.mean() > 0.02]
    assert len(filled) >= 6
    for image, mask in filled:
        assert 0 <= image.min() < image.max() <= 1
        beside_shutter = binary_dilation(image < image[mask].min() / 2, iterations=6)
        under, beside = mask & ~beside_shutter, binary_dilation(mask, iterations=4) & ~mask & ~beside_shutter
        assert np.median(image[under]) < np.median(image[beside])


def test_a_fractals_trunk_has_the_published_thickness():
    transform = RandFractalMask().set_random_state(0)
    thickest = [2 * distance_transform_edt(transform(np.zeros((1, 512, 512)))[0]).max() for _ in range(5)]
    assert 15 <= np.median(thickest) <= 36


@pytest.mark.parametrize("transform", [RandFractalMaskd, RandVesselTreed])
def test_the_transforms_repeat_with_composes_seed_and_keep_the_geometry(transform):
    affine = torch.diag(torch.tensor([0.2, 0.3, 1, 1], dtype=torch.float64))
    data = {"image": MetaTensor(100 + torch.rand(1, 200, 130), affine=affine)}
    first, again, other = (Compose([transform()]).set_random_state(seed)(data) for seed in (1, 1, 2))
    assert torch.equal(first["label"], again["label"]) and torch.equal(first["image"], again["image"])
    assert not torch.equal(first["label"], other["label"])
    assert first["label"].shape == first["image"].shape == (1, 200, 130)
    assert first["label"].unique().tolist() == [0, 1]
    assert torch.equal(first["label"].affine, affine)


def test_a_picture_without_its_channel_is_refused():
    with pytest.raises(ValueError, match=r"\(20, 30\); it must be \(channel, X, Y\)"):
        RandVesselTree()(np.ones((20, 30)))


def test_phantoms_are_for_training_and_never_among_generated_angiograms(monkeypatch):
    phantom = compose_phantom(np.random.default_rng(0), 64)
    monkeypatch.setattr("darl_monai.modalities.angiography.compose_phantom", lambda *_: phantom)
    assert Angiography(phantom_share=1).compose_lesson(np.random.default_rng(0), [], 64) is phantom
    assert Angiography(phantom_share=1).compose(np.random.default_rng(0), [], 64) is not phantom


@given(st.integers(0, 2**32))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_a_phantoms_tubes_are_darker_than_its_bath(seed):
    image, mask, bath, _ = compose_phantom(np.random.default_rng(seed), 128)
    light = image / bath
    assert light[mask > 0.5].mean() < 0.99
    assert np.median(light[distance_transform_edt(mask < 0.5) > 6]) == pytest.approx(1, abs=0.03)
