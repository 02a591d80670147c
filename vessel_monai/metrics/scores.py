"""Score one predicted mask against its label."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vessel_monai.errors import InputError
from vessel_monai.metrics.masks import as_mask, bounding_box
from vessel_monai.metrics.overlap import overlap_scores
from vessel_monai.metrics.surface import hd95
from vessel_monai.metrics.topology import ccr_scores, cldice

OVERLAP = ("dice", "iou", "precision", "recall")
CCR = ("ccr", "ccr_intersection", "ccr_union")
METRICS = (*OVERLAP, "hd95", "cldice", *CCR)


def score_pair(
    prediction: Any, label: Any, spacing: Sequence[float] | None = None, metrics: Sequence[str] = METRICS
) -> dict[str, float]:
    """Score a 2D or 3D mask against its label. Every score is a finite number, for empty masks too.

    Args:
        prediction: an array or tensor with no batch or channel axis. Values above one half are vessel.
        label: the truth, of the same shape.
        spacing: the size of a step along each axis, which is the unit of `hd95`. Pixels by default.
        metrics: the scores to compute, from `METRICS`.
    """
    check_names(metrics)
    prediction, label = as_mask(prediction, "prediction"), as_mask(label, "label")
    if prediction.shape != label.shape:
        raise InputError(f"the prediction has shape {prediction.shape} but the label has {label.shape}")
    if label.ndim not in (2, 3):
        raise InputError(f"masks must have 2 or 3 axes, with no batch or channel axis, but the shape is {label.shape}")
    steps = (1.0,) * label.ndim if spacing is None else tuple(float(step) for step in spacing)
    if len(steps) != label.ndim or not all(0 < step < math.inf for step in steps):
        raise InputError(f"spacing must be {label.ndim} positive numbers, got {steps}")
    diagonal = float(np.linalg.norm(np.multiply(label.shape, steps)))

    # No score depends on the order of the axes, so take them as they lie in memory.
    box, order = bounding_box(prediction, label), np.argsort(label.strides, kind="stable")[::-1]
    prediction, label = (np.ascontiguousarray(mask[box].transpose(order)) for mask in (prediction, label))
    steps = tuple(steps[axis] for axis in order)

    scores = ccr_scores(prediction, label) if set(metrics) & set(CCR) else {}
    if prediction.any() and label.any():
        scores |= overlap_scores(prediction, label) if set(metrics) & set(OVERLAP) else {}
        scores |= {"hd95": hd95(prediction, label, steps)} if "hd95" in metrics else {}
        scores |= {"cldice": cldice(prediction, label)} if "cldice" in metrics else {}
    else:
        both_empty = label.size == 0
        scores |= dict.fromkeys((*OVERLAP, "cldice"), float(both_empty)) | {"hd95": 0.0 if both_empty else diagonal}
    return {name: scores[name] for name in metrics}


def check_names(metrics: Sequence[str]) -> None:
    for name in metrics:
        if name not in METRICS:
            raise InputError(f"unknown metric {name!r}; choose from {', '.join(METRICS)}")
