"""The lit disc of a fundus photograph."""

import math

import cv2
import numpy as np

from vessel_monai.shrinking import is_transposed

WORKING_SIDE = 600
TAB_SIZE = 0.08


def field_of_view(image: np.ndarray) -> np.ndarray:
    """The camera's field in a (C, X, Y) photograph, as a boolean (X, Y) mask. With no surround, all of it is field.

    The surround is whatever flat colour, dark or white, the corners share. The field is the convex hull of the largest
    piece that differs from it, which leaves out captions and takes in dark parts of the retina.
    """
    if is_transposed(image):
        # Arrays in different orders in memory are very slow to combine.
        return field_of_view(image.swapaxes(1, 2)).T
    step = math.ceil(max(image.shape[1:]) / WORKING_SIDE)
    core = _core(np.nan_to_num(image[:, step // 2 :: step, step // 2 :: step].astype(np.float32)))
    if core is None:
        return np.ones(image.shape[1:], bool)
    hull, margin = core[0] * step + step // 2, core[1] * step
    field = np.zeros(image.shape[1:], np.uint8)
    cv2.fillConvexPoly(field, hull, (1,))
    cv2.polylines(field, [hull], True, (1,), max(2 * margin, 1))
    return field.view(bool)


def _core(small: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The hull of the field less a margin, and that margin."""
    if min(small.shape[1:]) < 8:
        return None
    small = np.stack([cv2.medianBlur(np.ascontiguousarray(channel), 3) for channel in small])
    side = max(2, min(small.shape[1:]) // 25)
    ends = (slice(None, side), slice(-side, None))
    corner_colours = [np.median(small[:, across, down], axis=(1, 2)) for across in ends for down in ends]
    corners = np.stack(corner_colours)
    surround = np.median(corners, axis=0)
    difference = np.abs(small - surround[:, None, None]).max(axis=0)
    middle = tuple(slice(size // 4, size - size // 4) for size in difference.shape)
    contrast = float(np.median(difference[middle]))
    brightness = float(np.median(small[:, middle[0], middle[1]].max(axis=0)))
    if contrast <= 0.3 * brightness or np.sort(np.abs(corners - surround).max(axis=1))[2] > 0.15 * contrast:
        return None
    # Against an even surround, even the retina's dark rim shows.
    unevenness = np.median([np.percentile(difference[across, down], 95) for across in ends for down in ends])
    threshold = np.clip(8 * unevenness, 0.08 * contrast, 0.2 * contrast)
    lit = cv2.morphologyEx((difference > threshold).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    outline = max(outlines, key=cv2.contourArea)
    # Shrinking the piece and growing its hull again takes off the tab by which some cameras mark the top right.
    margin = int(TAB_SIZE * min(cv2.boundingRect(outline)[2:]))
    piece = cv2.drawContours(np.zeros_like(lit), [outline], -1, (1,), cv2.FILLED)
    # Where the picture cuts the field off, its edge is an edge of the piece too.
    core = cv2.distanceTransform(np.pad(piece, 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1] > margin
    cores, _ = cv2.findContours(core.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return (cv2.convexHull(np.concatenate(cores)), margin) if cores else None
