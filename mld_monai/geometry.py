"""Spacing, resampling, and flattening B-scans on a surface."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Spacing(NamedTuple):
    """Micrometres. `between` is infinite where B-scans aren't neighbours, and NaN where it isn't known yet."""

    across: float
    down: float
    between: float = math.inf


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A 2D array as float32 at `shape`: averaged along an axis that shrinks, interpolated along one that grows."""
    image = np.ascontiguousarray(image, np.float32)
    smaller = (min(shape[0], image.shape[0]), min(shape[1], image.shape[1]))
    if smaller != image.shape:
        image = cv2.resize(image, smaller[::-1], interpolation=cv2.INTER_AREA)
    return image if smaller == shape else cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR)


def regrid(bscans: np.ndarray, spacing: Spacing, across: float, down: float) -> np.ndarray:
    """A (B-scan, column, row) stack at about the given pixel size, covering the same area."""
    shape = (count(bscans.shape[1], spacing.across, across), count(bscans.shape[2], spacing.down, down))
    regridded = np.empty((len(bscans), *shape), np.float32)
    for bscan, target in zip(bscans, regridded, strict=True):
        # Readers keep whole rows together, and turning the small result costs less than turning the B-scan.
        target[:] = resize(bscan.T, shape[::-1]).T
    return regridded


def count(pixels: int, size: float, new_size: float) -> int:
    return max(2, round(pixels * size / new_size))


def rescale_rows(rows: np.ndarray, factor: float) -> np.ndarray:
    """Row positions on a grid with `factor` times as many rows."""
    return (rows + 0.5) * factor - 0.5


def with_columns(surface: np.ndarray, columns: int) -> np.ndarray:
    return resize(surface, (len(surface), columns))


def flatten(bscan: np.ndarray, top: np.ndarray, step: float, shape: tuple[int, int]) -> np.ndarray:
    """The band of `shape` under the row `top` of each column, whose rows are each `step` of the B-scan's."""
    finer = max(1, round(step))
    rows = top[:, None] + (np.arange(shape[1] * finer, dtype=np.float32) + 0.5) * np.float32(step / finer)
    return resize(_sample_rows(bscan, rows), shape)


def unflatten(band: np.ndarray, top: np.ndarray, step: float, rows: np.ndarray) -> np.ndarray:
    """The inverse of `flatten`, at the B-scan's `rows`."""
    return _sample_rows(resize(band, (len(top), band.shape[1])), (rows - top[:, None]) / step - 0.5)


def _sample_rows(image: np.ndarray, rows: np.ndarray) -> np.ndarray:
    columns = np.repeat(np.arange(len(image), dtype=np.float32)[:, None], rows.shape[1], axis=1)
    source = np.ascontiguousarray(image, np.float32)
    return cv2.remap(source, rows.astype(np.float32), columns, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
