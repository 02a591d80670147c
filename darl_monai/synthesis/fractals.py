"""The paper's vessel-like shapes: bars that carry smaller bars at right angles, warped."""

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator

_SIDE = 512
_WARP_POINTS = 4
_WARP_SPREAD = 0.05


def fractal_mask(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """A mask of 0 and 1. Sizes are the published ones on 512², and scale with `shape`."""
    canvas = np.zeros((_SIDE, _SIDE), np.uint8)
    direction = 1j ** int(rng.integers(4)) * np.exp(1j * np.radians(rng.uniform(-30, 30)) * rng.integers(2))
    length = rng.uniform(350, 450)
    start = complex(*rng.uniform(0.4, 0.6, 2)) * _SIDE - direction * length / 2
    _draw_bar(canvas, rng, start, direction * length, rng.uniform(15, 25), levels=int(rng.integers(3, 5)))
    columns, rows = cv2.split(_piecewise_affine(rng, shape))
    return (cv2.remap(canvas, columns, rows, cv2.INTER_LINEAR) > 127).astype(np.float32)


def _draw_bar(
    canvas: np.ndarray, rng: np.random.Generator, start: complex, along: complex, thickness: float, levels: int
) -> None:
    across = 1j * along / abs(along) * thickness / 2
    corners = np.array([start + across, start + along + across, start + along - across, start - across])
    cv2.fillConvexPoly(canvas, np.column_stack([corners.real, corners.imag]).round().astype(np.int32), (255,))
    for side in (1j, -1j) if levels > 1 else ():
        shorter, thinner = rng.uniform(0.25, 0.75, 2)
        _draw_bar(
            canvas, rng, start + rng.uniform(0, 1) * along, side * along * shorter, thickness * thinner, levels - 1
        )


def _piecewise_affine(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """For each pixel, its (column, row) on the canvas: a jittered 4×4 grid, linear within its triangles."""

    def grid(points: int) -> np.ndarray:
        return np.stack(np.meshgrid(*[np.linspace(0, 1, points)] * 2), axis=-1)

    knots = grid(_WARP_POINTS).reshape(-1, 2)
    moved = LinearNDInterpolator(knots, knots + rng.normal(0, _WARP_SPREAD, knots.shape))
    # Enlarging a coarse map changes it only along the triangles' edges, and is a hundred times as fast.
    return cv2.resize((_SIDE * moved(grid(64))).astype(np.float32), shape[::-1])
