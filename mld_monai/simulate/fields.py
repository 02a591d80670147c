"""Random numbers and smooth random fields that the simulator's parts share."""

import cv2
import numpy as np


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], cells: tuple[float, float]) -> np.ndarray:
    """A 2D field of about unit variance whose features measure `cells` pixels along each axis."""
    coarse = [min(size, int(size / cell) + 2) for size, cell in zip(shape, cells, strict=True)]
    return cv2.resize(rng.standard_normal(coarse, dtype=np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


class Waves:
    """A smooth random function of position with unit variance, which any line can be read from."""

    def __init__(self, rng: np.random.Generator, wavelength_um: float, count: int = 5) -> None:
        self.frequencies = rng.normal(0, 2 * np.pi / wavelength_um, (2, count, 1))
        self.phases = rng.uniform(0, 2 * np.pi, (count, 1))

    def __call__(self, x: np.ndarray, y: float) -> np.ndarray:
        angles = (self.frequencies[0] * x + self.frequencies[1] * y + self.phases).astype(np.float32)
        return np.sin(angles).sum(0) * (2 / len(self.phases)) ** 0.5


def from_decibels(decibels: np.ndarray) -> np.ndarray:
    return np.exp(decibels * np.float32(np.log(10) / 10))
