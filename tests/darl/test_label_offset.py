import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from scipy import ndimage

import vessel_monai
from darl_monai.modalities import Angiography
from darl_monai.modalities.framing import shift
from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.synthesis.angiograms import soften_angiogram
from darl_monai.training import DarlSamples
from darl_monai.training.label_offset import label_offset
from vessel_monai.training import find_training_data
from vessel_monai.training.adapting import train_bundle
from vessel_monai.weights import assign_weights


def ring(centre):
    distance = np.hypot(*(np.indices((120, 170)) - np.reshape(centre, (2, 1, 1))))
    return (5 - abs(distance - 40)).clip(0, 1)


def pair(centre, offset):
    picture, label = 200 - 100 * ring(centre), 255 * ring(np.add(centre, offset))
    return picture.astype(np.uint8), label.astype(np.uint8)


def write_pairs(folder, pairs):
    for number, pictures in enumerate(pairs):
        for name, picture in zip(("images", "labels"), pictures, strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(folder / name / f"case{number}.png")
    return folder


@pytest.fixture
def drifting():
    """Marks what is dark one column too far, which is not the labels' doing."""
    network = torch.nn.Conv2d(1, 1, (1, 3), padding=(0, 1), padding_mode="replicate")
    network.load_state_dict({"weight": torch.tensor([[[[-50.0, 0, 0]]]]), "bias": torch.tensor([50 * 150 / 255])})
    return network


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ([(1.4, -0.6)] * 5, (1.4, -0.6)),
        ([(0, 0)] * 5, (0, 0)),
        ([(2, 1), (-1, 1), (2, 1), (0, 1), (-2, 1)], (0, 1)),
        ([(1, 2)] * 4 + [(30, 0)], (1, 2)),
    ],
    ids=["shared", "none", "scattered on one axis", "one stray label"],
)
def test_only_an_offset_that_the_labels_share_is_found(drifting, offsets, expected):
    pairs = [pair((58 + number, 70 + 7.3 * number), offset) for number, offset in enumerate(offsets)]
    np.testing.assert_allclose(label_offset(drifting, pairs), expected, atol=0.15)


def test_few_labels_and_empty_ones_say_nothing(drifting):
    picture, label = pair((60, 80), (2, 2))
    assert label_offset(drifting, [(picture, label)] * 3 + [(picture, 0 * label)] * 5) is None


def test_one_labelled_cine_gives_its_fullest_frames(tmp_path):
    cine = np.random.default_rng(0).integers(50, 200, (6, 48, 48), np.uint8)
    labels = np.arange(48)[:, None] * np.ones((6, 48, 48)) < np.reshape([1, 9, 0, 5, 7, 3], (6, 1, 1))
    for name, frames in {"images": cine, "labels": labels.astype(np.uint8)}.items():
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", frames, photometric="minisblack")
    library = DarlSamples(find_training_data(tmp_path), Angiography(48)).library
    assert sorted(np.count_nonzero(label) / 48 for _, label in library.labelled_frames(4)) == [3, 5, 7, 9]


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    picture, offset = rng.random((9, 14)), rng.uniform(-3, 3, 2)
    expected = ndimage.shift(picture, offset, order=1, mode="nearest")
    np.testing.assert_allclose(shift(torch.from_numpy(picture)[None, None], *offset)[0, 0], expected)


def test_samples_have_the_label_back_on_its_vessel(tmp_path):
    picture, label = pair((60, 80), (3, -2))
    picture[0] += 1  # Plain columns would be cut off as a margin.
    data = find_training_data(write_pairs(tmp_path, [(picture, np.uint8(255) * (label > 127))]))
    samples = DarlSamples(data, Angiography(170), size=96, margin=16)
    samples.label_offset = (3, -2)
    for sample in (samples[index] for index in range(6)):
        assert np.quantile(sample["context"][:, 16:-16, 16:-16][sample["label"] > 200], 0.99) < 200


def test_a_trained_bundle_draws_where_its_labels_lay(tmp_path):
    angiograms = [Angiography().compose(np.random.default_rng(seed), [], 512).image for seed in (1, 2, 4, 5, 6, 8)]
    pictures = [(255 * image).astype(np.uint8) for image in angiograms]
    labels = [np.roll(vessel_monai.segment("angio", picture).mask, (2, -1), (0, 1)) for picture in pictures]
    data = write_pairs(tmp_path / "data", zip(pictures, [np.uint8(255) * label for label in labels], strict=True))
    bundle = train_bundle("angio", data, tmp_path / "bundle", steps=1, view_size=64, view_margin=16)
    fullest = int(np.argmax([label.sum() for label in labels]))
    mask = vessel_monai.segment("angio", pictures[fullest], bundle=bundle).mask
    assert (mask != labels[fullest]).sum() < 0.05 * mask.sum()

    one_more = write_pairs(tmp_path / "one_more", [(pictures[fullest], np.uint8(255) * labels[fullest])])
    again = train_bundle("angio", one_more, tmp_path / "again", bundle=bundle, steps=1, view_size=64, view_margin=16)
    np.testing.assert_allclose(torch.load(again / "models/model.pt")["label_offset"], (2, -1), atol=0.2)


def test_weights_stored_without_an_offset_load_whole_and_have_none():
    stored = VesselSegmenter((8, 8)).state_dict()
    del stored["label_offset"]
    network = VesselSegmenter((8, 8))
    network.label_offset.fill_(1)
    loaded = assign_weights(network, stored, "model.pt").state_dict()
    assert loaded.pop("label_offset").tolist() == [0, 0]
    torch.testing.assert_close(loaded, stored)


def test_a_softened_label_narrows_a_wide_vessel_and_spares_a_thin_one():
    label = np.zeros((96, 96), np.float32)
    label[:, 20:32] = label[:, 70:73] = 1
    _, _, softened = soften_angiogram(np.random.default_rng(0), 0.8 - 0.3 * label, label, [])
    assert softened[48, :50].sum() == pytest.approx(0.62 * 12, abs=0.1)
    assert softened[48, 50:].sum() == pytest.approx(3, abs=0.01)
