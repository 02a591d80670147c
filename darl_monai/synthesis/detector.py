"""What an X-ray system does to the picture: collimation, blur, noise, edge enhancement and the grey curve."""

import numpy as np

from darl_monai.synthesis.noise import blur, log_uniform, random_direction, smooth_field


def collimator(rng: np.random.Generator, size: int) -> np.ndarray:
    """How open the field is at each pixel, 0 to 1: a round field, straight shutters, or none in view."""
    if rng.random() < 0.65:
        return np.ones((size, size), np.float32)
    axis = np.arange(size, dtype=np.float32) - size / 2
    plane = (axis[:, None] + 1j * axis) * random_direction(rng)
    reach = rng.uniform(0.15, 0.5) * size
    if rng.random() < 0.5:
        radius = rng.uniform(230, 330)
        outside = abs(plane + radius - reach) - radius
    else:
        outside = np.maximum(plane.real - reach, plane.imag - rng.uniform(0.3, 1.2) * size)
    return 0.5 - 0.5 * np.tanh(outside / log_uniform(rng, 0.5, 6))


def record(
    rng: np.random.Generator, log_image: np.ndarray, opening: np.ndarray, contrast: float, soft: bool = False
) -> np.ndarray:
    """Turns log intensity into a stored picture, 0 to 1. Noise is drawn relative to the vessels' `contrast`.

    A `soft` picture is an image intensifier's, or was stored small.
    """
    shape = log_image.shape
    shutter_is_physical = rng.random() < 0.5
    if shutter_is_physical:
        log_image = log_image - rng.uniform(0.3, 1.5) * (1 - opening)
    grain = blur(rng.standard_normal(shape, np.float32), log_uniform(rng, 0.35, 1.1))
    log_image = log_image + contrast * log_uniform(rng, 0.02, 0.14) / float(grain.std()) * grain
    if rng.random() < 0.6:
        log_image = log_image + rng.uniform(0, 1) * (log_image - blur(log_image, log_uniform(rng, 1.5, 25)))
    if soft:
        log_image = blur(log_image, rng.uniform(1.6, 3.2))
        log_image += contrast * log_uniform(rng, 0.005, 0.04) * smooth_field(rng, shape, 2)
        log_image += rng.uniform(0, 0.3) * smooth_field(rng, shape, 200)

    image = log_uniform(rng, 0.22, 0.6) * np.exp(log_image - log_image.mean())
    if rng.random() < 0.4:
        image = np.tanh(1.3 * image)
    if not shutter_is_physical:
        image = opening * image + (1 - opening) * rng.uniform(0, 0.15)
    if not soft and rng.random() < 0.22:
        # Low-dose frames, whose noise hides all but the main vessels.
        image = image + float(image.mean()) * contrast * log_uniform(rng, 0.2, 1.5) * rng.standard_normal(
            shape, np.float32
        )
    return np.round(image.clip(0, 1) * 255) / 255
