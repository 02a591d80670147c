"""What a vessel looks like across its centreline.

The model is a sloping background plus a multiple of (1 - (2s/d)²)^p, blurred by a Gaussian. The roundness p is 0.5
for a projected cylinder and 0 for a flat band.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

WIDTH_STEP = 0.5
WIDEST = 46.0
FURTHEST = 28.0
SHIFTS = np.arange(-1.5, 1.6, 0.5)
WIDTHS_TRIED = 28
_STEP = 0.25


def widths_from(thinnest: float) -> np.ndarray:
    return (thinnest + WIDTH_STEP * np.arange(WIDTHS_TRIED)).astype(np.float32)


@lru_cache(maxsize=512)
def templates(reach: int, thinnest: float, blur: float, roundness: float) -> tuple[np.ndarray, np.ndarray]:
    """Unit templates as (shift, width, offset), and the norm that each width's profile has when its depth is 1."""
    rows = np.round(widths_from(thinnest) / WIDTH_STEP).astype(int) - 1
    columns = np.round(np.abs(np.arange(-reach, reach + 1) - SHIFTS[:, None]) / _STEP).astype(int)
    shapes = without_slope(_half_profiles(blur, roundness)[rows[:, None], columns[:, None]])
    norms = np.sqrt(np.einsum("...i,...i", shapes, shapes))
    return shapes / norms[..., None], norms[len(SHIFTS) // 2]


def without_slope(sections: np.ndarray) -> np.ndarray:
    """Take the best straight line from each section, along the last axis."""
    basis = _straight_lines(sections.shape[-1])
    flat = sections.reshape(-1, sections.shape[-1])
    return (flat - (flat @ basis.T) @ basis).reshape(sections.shape)


@cache
def _straight_lines(samples: int) -> np.ndarray:
    basis = np.stack([np.ones(samples), np.linspace(-1, 1, samples)])
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


@cache
def _half_profiles(blur: float, roundness: float) -> np.ndarray:
    """One row for each width, from the centre outwards."""
    widths = np.arange(WIDTH_STEP, WIDEST + _STEP, WIDTH_STEP)[:, None]
    distance = np.arange(0, FURTHEST, _STEP)
    covered = np.clip((widths / 2 - distance) / _STEP + 0.5, 0, 1)
    depth = np.clip(1 - (2 * np.minimum(distance, widths / 2 - _STEP / 4) / widths) ** 2, 0, 1) ** roundness
    return gaussian_filter1d(covered * depth, blur / _STEP, mode="mirror").astype(np.float32)
