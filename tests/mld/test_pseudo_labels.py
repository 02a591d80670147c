import numpy as np
import pytest
import torch

from mld_monai.geometry import Spacing
from mld_monai.pseudo_labels import PseudoLabel, PseudoLabeld, round_label
from vessel_monai.errors import InputError


def test_the_default_recipe_beats_the_published_one(eye, dice):
    image, vessels, region, spacing = eye.image, eye.vessels, eye.region, eye.spacing_mm
    data = {"image": torch.from_numpy(image)[None], "region": torch.from_numpy(region)[None]}
    flattened, published = (
        PseudoLabeld("image", recipe=recipe, spacing_mm=spacing)(data)["image_pseudo_label"][0].numpy() > 0
        for recipe in ("flattened", "published")
    )
    assert dice(flattened, vessels) > max(0.8, dice(published, vessels))
    assert not ((flattened | published) & ~region).any()


def test_a_shadow_is_not_taken_for_a_vessel(phantom):
    image, vessels, region, spacing = phantom
    shaded = image.astype(float)
    shaded[87:94] *= 0.55
    label = PseudoLabel(spacing_mm=spacing)(shaded[None], region[None])[0].numpy()
    assert label[88:93][(region & ~vessels)[88:93]].mean() < 0.35


def test_the_published_recipe_leaves_out_the_top_and_fills_hulls():
    image = np.full((70, 60), 200.0) + 5 * (np.indices((70, 60)).sum(0) % 3 > 0)
    image[5:15, 10:15] = image[50:58, 40:48] = 0
    image[20:40, 25:45], image[27:33, 25:38] = 0, 205  # A U, open at the top.
    region = np.zeros((70, 60), bool)
    region[:, 10:55] = True
    label = PseudoLabel("published")(image[None], region[None])[0]
    assert label[30, 31] == label[54, 44] == 1
    assert not label[:, :14].any()


def test_missing_spacing_and_unknown_recipes_are_named(phantom):
    with pytest.raises(InputError, match="needs the spacing"):
        PseudoLabel()(phantom[0][None], phantom[2][None])
    with pytest.raises(InputError, match="flattened, published"):
        PseudoLabel("otsu")


def test_rounding_drops_specks_fills_holes_and_varies_the_width():
    tube = np.broadcast_to(np.hypot(*np.ogrid[-300:300:15, -150:210:6]) < 90, (5, 40, 60))
    ragged = tube.astype(np.float32)
    ragged[2, 20, 25], ragged[2, 4, 50] = 0, 1
    labels = np.array([round_label(ragged, Spacing(15, 6, 20), np.random.default_rng(seed)) > 0.5 for seed in range(8)])
    assert labels[:, 2, 20, 25].all() and not labels[:, 2, 4, 50].any()
    sizes = labels.sum(axis=(1, 2, 3)) / tube.sum()
    assert 0.8 < sizes.min() < 1 < sizes.max() < 1.25
