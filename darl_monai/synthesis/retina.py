"""The retina's vessels and its other marks, for a camera field of 960 pixels."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from darl_monai.synthesis.noise import blur, clouds, log_uniform, smooth_field
from darl_monai.synthesis.trees import Habit, Sprouts, grow_tree
from darl_monai.synthesis.tubes import Tubes

_SHAPE = (512, 512)
LAYER_COUNT = 64
_THINNEST_LABELLED = 1.15


def retinal_tree(rng: np.random.Generator) -> tuple[Tubes, Tubes]:
    """Arteries and veins in pairs, from the optic disc at the origin. Returns them all, and the mask's outline."""
    pairs = int(rng.integers(4, 8))
    directions = rng.uniform(0, 2 * np.pi) + 2 * np.pi * (np.arange(pairs) + rng.normal(0, 0.2, pairs)) / pairs
    vein_radius = log_uniform(rng, 5.5, 10) * rng.uniform(0.35, 1, pairs)
    count = 2 * pairs
    trunks = Sprouts(
        position=rng.normal(0, 12, count) + 1j * rng.normal(0, 12, count),
        heading=np.tile(directions, 2) + rng.normal(0, 0.25, count),
        radius=np.concatenate([vein_radius, vein_radius * rng.uniform(0.6, 0.9, pairs)]),
        length=rng.uniform(550, 850, count),
        density=np.repeat([1, rng.uniform(0.45, 0.85)], pairs),
        buried=np.full(count, 12.0),
    )
    habit = Habit(
        bend=0.9,
        winding=log_uniform(rng, 0.18, 0.6),
        dipping=0.15,
        branch_spacing=log_uniform(rng, 60, 130),
        branch_ratio=(0.2, 0.85),
        length_per_radius=rng.uniform(75, 120),
        narrowed=0.05,
        thinnest=0.7,
    )
    tree, calibre, _ = grow_tree(rng, trunks, habit, generations=3)
    labelled = tree[calibre > _THINNEST_LABELLED]
    return tree, replace(labelled, radius=np.maximum(0.9 * labelled.radius, 1.4))


@lru_cache(maxsize=LAYER_COUNT)
def retina_layer(index: int) -> np.ndarray:
    """Log intensity of a retina without its own vessels: pigment, choroid, nerve fibres and lesions."""
    rng = np.random.default_rng(index)
    layer = rng.uniform(0.02, 0.08) * clouds(rng, _SHAPE, 10, 250, slope=0.9)
    layer += log_uniform(rng, 0.004, 0.02) * clouds(rng, _SHAPE, 3, 14, slope=0.3)
    for part, chance in ((_choroid, 0.45), (_sheen, 0.7), (_haemorrhages, 0.55), (_exudates, 0.45)):
        if rng.random() < chance:
            layer += part(rng)
    return layer


def _stretched(rng: np.random.Generator, finest: float, coarsest: float, stretch: float) -> np.ndarray:
    return cv2.resize(clouds(rng, (int(_SHAPE[0] / stretch), _SHAPE[1]), finest, coarsest, slope=0.6), _SHAPE)


def _choroid(rng: np.random.Generator) -> np.ndarray:
    """Broad soft ribbons, with dark pigment between them."""
    ribbons = np.exp(-((_stretched(rng, 18, 50, rng.uniform(1.5, 4)) / rng.uniform(0.3, 0.8)) ** 2))
    return log_uniform(rng, 0.03, 0.14) * blur(ribbons, rng.uniform(2, 4))


def _sheen(rng: np.random.Generator) -> np.ndarray:
    """Bright streaks of nerve fibres, and the reflexes of a young retina."""
    streaks = _stretched(rng, 3, log_uniform(rng, 7, 20), log_uniform(rng, 1.5, 10)) + 1
    return log_uniform(rng, 0.04, 0.14) * streaks * (0.5 + smooth_field(rng, _SHAPE, 110)).clip(0, 1.3)


def _haemorrhages(rng: np.random.Generator) -> np.ndarray:
    blots = _stretched(rng, 5, log_uniform(rng, 14, 70), log_uniform(rng, 1, 3)) - rng.uniform(1.2, 2.4)
    dots = smooth_field(rng, _SHAPE, rng.uniform(5, 11)) - rng.uniform(2.2, 2.9)
    return -log_uniform(rng, 0.12, 0.8) * blur(np.tanh(2 * blots.clip(0) + 3 * dots.clip(0)), rng.uniform(1, 2.5))


def _exudates(rng: np.random.Generator) -> np.ndarray:
    """Clusters of bright patches. The gaps between them look much like vessels."""
    patches = clouds(rng, _SHAPE, 5, log_uniform(rng, 10, 50), slope=0.5) + smooth_field(rng, _SHAPE, 90)
    patches -= rng.uniform(1, 2.3)
    return log_uniform(rng, 0.08, 0.5) * blur(np.tanh(1.5 * patches.clip(0)), rng.uniform(0.8, 3))
