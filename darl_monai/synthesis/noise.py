"""Random numbers, curves and fields."""

import cv2
import numpy as np


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_direction(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def smooth_curves(rng: np.random.Generator, count: int, length: int, period: float) -> np.ndarray:
    """`count` independent curves of about unit spread that change over `period` samples."""
    knots = rng.standard_normal((count, int(length / period) + 3), np.float32)
    return cv2.resize(knots, (int(knots.shape[1] * period), count), interpolation=cv2.INTER_CUBIC)[:, -length:]


def smooth_field(rng: np.random.Generator, shape: tuple[int, int], period: float) -> np.ndarray:
    """A field of about unit spread that changes over `period` pixels."""
    knots = rng.standard_normal((int(shape[0] / period) + 2, int(shape[1] / period) + 2), np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def clouds(
    rng: np.random.Generator, shape: tuple[int, int], finest: float, coarsest: float, slope: float
) -> np.ndarray:
    """Fractal noise of unit spread, in which the amplitude of each octave grows as its period to the power `slope`."""
    periods = np.geomspace(finest, coarsest, int(np.log2(coarsest / finest)) + 2).tolist()
    field = np.sum([period**slope * smooth_field(rng, shape, period) for period in periods], axis=0)
    return field / field.std()


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian blur. A wide one is done on a smaller copy, which is several times as fast."""
    shrink = int(sigma / 2)
    if shrink < 2:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink), image.shape[::-1])
