"""Composites of a fundus photograph's green channel."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from darl_monai.synthesis.composite import Composite
from darl_monai.synthesis.noise import blur, log_uniform, random_direction, smooth_field
from darl_monai.synthesis.retina import LAYER_COUNT, retina_layer, retinal_tree
from darl_monai.synthesis.tubes import Tubes, footprint, path_length
from darl_monai.synthesis.views import random_view, take_view


def compose_photograph(rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> Composite:
    """A square part of a photograph whose field is 960 pixels across."""
    shape = (size, size)
    disc = complex(size, size) / 2 + rng.uniform(30, 380) * random_direction(rng)
    tree, outline = retinal_tree(rng)
    tree = tree.moved(disc)

    contrast = log_uniform(rng, 0.18, 0.55)
    # Blood absorbs green light so well that a wide vessel is little darker than a narrow one.
    saturation = log_uniform(rng, 5, 16)
    blood = np.tanh(path_length(tree, shape) / saturation) * (1 - _central_reflex(rng, tree, shape))
    blood *= np.exp(rng.uniform(0, 0.35) * smooth_field(rng, shape, 90))
    retina = _random_retina(rng, backgrounds, size) + _optic_disc(rng, disc, size)
    if rng.random() < 0.3:
        # A young retina shines along both sides of its vessels.
        beside = blur(blood, rng.uniform(5, 10)) * (1 - 3 * blood).clip(0)
        retina += contrast * rng.uniform(0.2, 1.3) * beside * (0.6 + smooth_field(rng, shape, 14)).clip(0)
    image = _photograph(rng, retina - contrast * blood, contrast)
    before = (0.4 * np.exp(retina - retina.mean())).clip(0, 1)
    return Composite(image, footprint(outline.moved(disc), shape), before, np.zeros_like(image))


def degrade_photograph(
    rng: np.random.Generator, image: np.ndarray, backgrounds: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The same vessels in another eye, by another camera. Also returns which pixels stay in the field: all."""
    log_image = log_uniform(rng, 0.8, 1.8) * np.log(image + 0.03)
    log_image += rng.uniform(0.1, 0.8) * _random_retina(rng, backgrounds, len(image))
    return _photograph(rng, log_image, contrast=0.15), np.ones(image.shape, bool)


def _random_retina(rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> np.ndarray:
    def view_of(picture: np.ndarray) -> np.ndarray:
        return take_view(
            picture, random_view(rng, picture.shape, size, zoom=(0.7, 1.4), margin=0.6), size, mirrored=True
        )

    retina = view_of(retina_layer(int(rng.integers(LAYER_COUNT)))) * rng.uniform(0.3, 1.0)
    for picture in backgrounds[:1]:
        retina += rng.uniform(0.3, 1.0) * np.log(view_of(picture) + 0.03)
    return retina


def _central_reflex(rng: np.random.Generator, tree: Tubes, shape: tuple[int, int]) -> np.ndarray:
    """The bright line along a wide vessel, as a share of its darkness."""
    wide = tree[tree.radius > 3.2]
    line = path_length(replace(wide, radius=0.3 * wide.radius, density=1 / (wide.radius * (0.3 + wide.density))), shape)
    return np.tanh(rng.uniform(0, 1) * blur(line, 1) * (1 + 0.4 * smooth_field(rng, shape, 30))).clip(0)


def _optic_disc(rng: np.random.Generator, centre: complex, size: int) -> np.ndarray:
    """A bright disc with a brighter cup, and sometimes a dark crescent at its edge."""
    axis = np.arange(size, dtype=np.float32)
    distance = np.hypot(axis[:, None] - centre.real, axis - centre.imag) + 4 * smooth_field(rng, (size, size), 35)
    outside = distance - rng.uniform(55, 100)
    disc = rng.uniform(0.05, 0.35) * (1 - np.tanh(outside / log_uniform(rng, 2, 14)))
    disc += rng.uniform(0, 0.4) * np.exp(-((distance / rng.uniform(20, 50)) ** 2))
    crescent = np.exp(-(((outside - 4) / rng.uniform(3, 10)) ** 2)) * smooth_field(rng, (size, size), 60).clip(0)
    return disc - rng.uniform(0, 0.2) * crescent


def _photograph(rng: np.random.Generator, log_image: np.ndarray, contrast: float) -> np.ndarray:
    """The eye's and the camera's blur, noise, exposure and compression."""
    shape = log_image.shape
    log_image = blur(log_image, log_uniform(rng, 0.6, 1.9))
    grain = blur(rng.standard_normal(shape, np.float32), log_uniform(rng, 0.4, 1.4))
    log_image += contrast * log_uniform(rng, 0.025, 0.17) / float(grain.std()) * grain
    log_image += rng.uniform(0, 0.2) * smooth_field(rng, shape, 220)
    stored = (255 * log_uniform(rng, 0.18, 0.6) * np.exp(log_image - log_image.mean())).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 95))])
        stored = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return stored.astype(np.float32) / 255
