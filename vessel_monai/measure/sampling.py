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


def reduce_image(image: np.ndarray, factor: int) -> np.ndarray:
    """Float32 means of `factor` × `factor` blocks, so that pixel i of the result starts at pixel i × factor."""
    if factor > 1:
        # Padding keeps the order in memory only of an array without gaps.
        image = np.pad(image.copy(order="K"), [(0, -size % factor) for size in image.shape], mode="edge")
        image = area_means(image, (image.shape[0] // factor, image.shape[1] // factor))
    return np.ascontiguousarray(image, np.float32)


def area_means(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The image resized to `shape`, as float32."""
    values = image.astype(np.float32)
    # Readers give transposed views, which OpenCV would first copy, slowly.
    if values.flags.f_contiguous:
        return cv2.resize(values.T, shape, interpolation=cv2.INTER_AREA).T
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_AREA)
