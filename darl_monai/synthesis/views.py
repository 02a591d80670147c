"""Random views of a frame."""

import cv2
import numpy as np

from darl_monai.synthesis.noise import log_uniform, random_direction


def random_view(
    rng: np.random.Generator,
    frame_shape: tuple[int, ...],
    size: int,
    zoom: tuple[float, float],
    margin: float = 0.4,
) -> np.ndarray:
    """The matrix from a square view's pixels to the frame's: turned, mirrored, zoomed and slightly stretched.

    The view's centre keeps `margin` view sides from the frame's edge, where there is room.
    """
    scale = 1 / log_uniform(rng, *zoom)
    across = random_direction(rng) * scale
    down = across * rng.choice([1j, -1j]) * log_uniform(rng, 0.87, 1.15)
    axes = np.array([[across.real, down.real], [across.imag, down.imag]])
    extent = np.array(frame_shape[1::-1])
    room = (extent / 2 - margin * size * scale).clip(0)
    centre = extent / 2 + room * rng.uniform(-1, 1, 2)
    return np.column_stack([axes, centre - axes.sum(axis=1) * size / 2])


def take_view(frame: np.ndarray, view: np.ndarray, size: int, mirrored: bool = False) -> np.ndarray:
    """Beyond the frame its edge goes on. Only texture is `mirrored`: a shutter and its mirror image make a vessel."""
    border = cv2.BORDER_REFLECT_101 if mirrored else cv2.BORDER_REPLICATE
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, view, (size, size), flags=flags, borderMode=border)
