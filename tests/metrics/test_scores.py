import itertools

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from monai.metrics import compute_hausdorff_distance
from scipy import ndimage

from vessel_monai.errors import InputError
from vessel_monai.metrics import METRICS, score_pair

quick = settings(max_examples=60, deadline=None, derandomize=True)


@st.composite
def pairs(draw):
    shape = draw(hnp.array_shapes(min_dims=2, max_dims=3, min_side=1, max_side=7))
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    prediction, label = (rng.random(shape) < draw(st.sampled_from([0.05, 0.3, 0.9])) for _ in range(2))
    assume(prediction.any() and label.any())
    spacing = [draw(st.sampled_from([0.003, 0.2, 1.0, 2.5])) for _ in shape]
    return prediction, np.asarray(label, order=draw(st.sampled_from("CF"))), spacing


def points(mask):
    return {tuple(point) for point in np.argwhere(mask)}


def surface(mask):
    inside, axes = points(mask), np.eye(mask.ndim, dtype=int)
    return np.array([p for p in inside if any(tuple(p + step) not in inside for step in (*axes, *-axes))])


def pieces(cells):
    left, count = set(cells), 0
    while left:
        count, stack = count + 1, [left.pop()]
        while stack:
            near = left & set(itertools.product(*[(c - 1, c, c + 1) for c in stack.pop()]))
            left -= near
            stack += near
    return count


@quick
@given(pairs())
def test_scores_equal_plain_reference_code(pair):
    prediction, label, spacing = pair
    p, t = points(prediction), points(label)
    gaps = np.linalg.norm((surface(prediction)[:, None] - surface(label)[None]) * spacing, axis=-1)
    terms = [abs(pieces(cells) - pieces(t)) / pieces(t) for cells in (p & t, p | t)]
    expected = {
        "dice": 2 * len(p & t) / (len(p) + len(t)),
        "iou": len(p & t) / len(p | t),
        "precision": len(p & t) / len(p),
        "recall": len(p & t) / len(t),
        "hd95": max(np.percentile(gaps.min(axis), 95) for axis in (0, 1)),
        "ccr": sum(terms),
        "ccr_intersection": terms[0],
        "ccr_union": terms[1],
    }
    assert score_pair(prediction, label, spacing, list(expected)) == pytest.approx(expected)


@quick
@given(pairs())
def test_a_mask_scores_perfectly_against_itself(pair):
    scores = score_pair(pair[0], pair[0], pair[2])
    assert list(scores.values()) == [1, 1, 1, 1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("shape, spacing", [((150, 90), (0.3, 1.1)), ((30, 70, 24), (15.0, 3.1, 12.0))])
@pytest.mark.parametrize("shift", [1, 45])
def test_hd95_equals_monai_for_near_and_far_surfaces(shape, spacing, shift):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    field[:, 20:] = -1
    label, prediction = field > 0.02, np.roll(field, shift, axis=1) > 0.01
    batch = [torch.from_numpy(mask)[None, None] for mask in (prediction, label)]
    expected = compute_hausdorff_distance(*batch, include_background=True, percentile=95, spacing=spacing).item()
    assert score_pair(prediction, label, spacing, ["hd95"])["hd95"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", [(9, 30), (9, 30, 5)])
def test_cldice_ignores_width_and_counts_a_gap(shape):
    label = np.zeros(shape, bool)
    line = label[..., 2] if len(shape) == 3 else label
    line[4, 5:25] = True
    gapped = label.copy()
    gapped[:, 10:15] = False
    assert score_pair(gapped, label)["cldice"] == pytest.approx(2 * 0.75 / 1.75)
    wide = score_pair(ndimage.binary_dilation(label), label)
    assert wide["cldice"] > 0.94 > 0.5 > wide["dice"]


@pytest.mark.parametrize(
    "predicted, labelled, expected",
    [(0, 0, [1, 1, 1, 1, 0, 1, 0, 0, 0]), (0, 1, [0, 0, 0, 0, 10, 0, 1, 1, 0]), (1, 0, [0, 0, 0, 0, 10, 0, 2, 0, 2])],
)
def test_empty_masks_have_defined_scores(predicted, labelled, expected):
    specks = np.zeros((3, 8), int)
    specks[0, 0] = specks[2, 5] = 1
    assert score_pair(specks * predicted, specks * labelled, (2, 1)) == dict(zip(METRICS, expected, strict=True))


def test_every_way_of_storing_a_mask_scores_alike():
    prediction, label = np.random.default_rng(1).random((2, 12, 7)) < 0.4
    forms = [prediction * np.uint8(255), prediction.astype(np.uint8), prediction * 0.8 + 0.1]
    for form in [*forms, torch.from_numpy(prediction).bfloat16()]:
        assert score_pair(form, label) == score_pair(prediction, label)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((np.ones((3, 4)), np.ones((4, 3))), r"\(3, 4\).*\(4, 3\)"),
        ((np.ones(3), np.ones(3)), "2 or 3 axes"),
        ((np.full((3, 4), np.nan), np.ones((3, 4))), "prediction holds NaN"),
        ((np.ones((3, 4)), np.ones((3, 4)), (1, 0)), "2 positive numbers"),
        ((np.ones((3, 4)), np.ones((3, 4)), None, ["f1"]), "'f1'.*dice"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        score_pair(*arguments)
