"""Reading an image between its pixels, and smoothing along curves."""

import cv2
import numpy as np

# cv2.remap takes maps of under 32,767 rows.
ROWS_AT_ONCE = 30_000


def cross_sections(image: np.ndarray, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each point, the float32 image along its normal at `offsets`, with NaN outside the image."""
    points, normals, offsets = (values.astype(np.float32) for values in (points, normals, offsets))
    sections = np.empty((len(points), len(offsets)), np.float32)
    for start in range(0, len(points), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        first, second = (points[rows, axis, None] + normals[rows, axis, None] * offsets for axis in (0, 1))
        sections[rows] = cv2.remap(image, second, first, cv2.INTER_LINEAR, borderValue=(np.nan,))
    return sections


def smooth_rows(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian average down the first axis."""
    table = values.reshape(len(values), -1)
    smooth = cv2.GaussianBlur(table, (1, _kernel_size(sigma)), 0, sigmaY=sigma, borderType=cv2.BORDER_REPLICATE)
    return smooth.reshape(values.shape)


def smooth_known(values: np.ndarray, sigma: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """A Gaussian average over the values that are not NaN; NaN where none is near."""
    missing = np.isnan(values)
    rows = np.where(missing, 0, np.stack([values * weights, np.ones_like(values) * weights]))
    total, weight = cv2.GaussianBlur(rows, (_kernel_size(sigma), 1), sigma, borderType=cv2.BORDER_REPLICATE)
    return total / np.where(weight > 1e-3, weight, np.nan)


def _kernel_size(sigma: float) -> int:
    return 2 * int(3 * sigma + 0.5) + 1
