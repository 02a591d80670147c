"""Means over blocks of a 2D image's pixels, with no copy of a large image."""

import cv2
import numpy as np


def block_means(image: np.ndarray, factor: int) -> np.ndarray:
    """Float32 means of `factor` × `factor` blocks, so that pixel i of the result starts at pixel i × factor."""
    if factor > 1:
        rows_first = not is_transposed(image)
        image = _row_sums(_row_sums(image if rows_first else image.T, factor).T, factor) / factor**2
        image = image.T if rows_first else image
    return np.ascontiguousarray(image, np.float32)


def area_means(image: np.ndarray, side: int) -> np.ndarray:
    """The image resized to a square, as float32."""
    blocks = block_means(image, min(image.shape) // (3 * side))
    return cv2.resize(blocks, (side, side), interpolation=cv2.INTER_AREA)


def is_transposed(image: np.ndarray) -> bool:
    """Whether neighbours in memory lie along the last axis but one, as in what the readers give."""
    return abs(image.strides[-2]) < abs(image.strides[-1])


def _row_sums(image: np.ndarray, count: int) -> np.ndarray:
    """Of each `count` rows. The last row stands in for those beyond the edge."""
    sums = image[::count].astype(np.min_scalar_type(255 * count) if image.dtype in (bool, np.uint8) else np.float32)
    for first in range(1, count):
        rows = image[first::count]
        sums[: len(rows)] += rows
        sums[len(rows) :] += image[-1]
    return sums
