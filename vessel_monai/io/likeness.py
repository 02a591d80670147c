"""Whether neighbouring pictures show the same thing, as the frames of a cine or the B-scans of a volume do."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from vessel_monai.shrinking import area_means

SIDE = 96
# Below the tenth percentile of true neighbours (B-scans 0.24 mm apart; every second frame of a coronary run),
# and above what different eyes, or most different angiograms, reach.
ALIKE = {"angio": 0.22, "choroid": 0.8}
NEARLY_EQUAL = 0.95
SAMPLED_PAIRS = 12


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """The mid-sized structure of a 2D picture, without its speckle or its overall brightness."""
    small = area_means(picture, SIDE)
    return cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 3)


def anatomy_thumbnail(frame: np.ndarray) -> np.ndarray:
    """Of an angiogram: without the collimator and with weakened lettering, which all pictures of a machine share."""
    rows, columns = (length // 8 for length in frame.shape)
    small = thumbnail(frame[rows : len(frame) - rows, columns : frame.shape[1] - columns])
    limit = 2 * np.median(np.abs(small)) or np.inf
    return small.clip(-limit, limit)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The best correlation of two thumbnails over the shifts that a heartbeat or an eye's axial motion causes."""
    if not first.any() or not second.any():
        return 0.0
    rows, columns = SIDE // 6, SIDE // 16
    shifted = cv2.copyMakeBorder(first, rows, rows, 0, 0, cv2.BORDER_CONSTANT)
    return float(cv2.matchTemplate(shifted, second[:, columns:-columns], cv2.TM_CCOEFF_NORMED).max())


def neighbours_look_alike(picture_at: Callable[[int], np.ndarray], count: int, kind: str) -> bool:
    """Judge `count` pictures in a row by an even sample of them."""
    shrink = anatomy_thumbnail if kind == "angio" else thumbnail
    thumbnail_at = cache(lambda index: shrink(picture_at(index)))
    starts = np.unique(np.linspace(0, count - 2, SAMPLED_PAIRS).round().astype(int)).tolist()
    if all(np.array_equal(thumbnail_at(start), thumbnail_at(start + 1)) for start in starts):
        return False  # copies of one picture
    near = [likeness(thumbnail_at(start), thumbnail_at(start + 1)) for start in starts]
    if sum(value < ALIKE[kind] for value in near) > len(near) // 6:  # leaves room for a blink
        return False
    if kind == "angio" or len(starts) < 6 or np.median(near) >= NEARLY_EQUAL:
        return True
    # Healthy eyes resemble each other, but only in a volume are neighbours more alike than distant pictures.
    far = [likeness(thumbnail_at(a), thumbnail_at(b)) for a, b in zip(starts, starts[len(starts) // 2 :], strict=False)]
    return bool(1 - np.median(near) < 0.85 * (1 - np.median(far)))


def first_seam(b_scans: np.ndarray) -> int | None:
    """The index at which one volume gives way to another: a jump between two stretches that are each smooth."""
    steps = [likeness(*pair) for pair in pairwise(map(thumbnail, b_scans))]
    for index in range(1, len(steps) - 1):
        around = min(steps[index - 1], steps[index + 1])
        if steps[index] < ALIKE["choroid"] <= around and steps[index] < around - 0.15:
            return index + 1
    return None
