"""Chest anatomy without coronary vessels, as log intensity: lungs, ribs, spine, diaphragm."""

from functools import lru_cache

import cv2
import numpy as np

from darl_monai.synthesis.coronary import coronary_tree
from darl_monai.synthesis.noise import blur, clouds, log_uniform, random_direction, smooth_field
from darl_monai.synthesis.tubes import path_length

_SHAPE = (512, 512)
# Layers are drawn once and then mixed in random views, which is far faster than drawing each sample's own.
LAYER_COUNT = 96


@lru_cache(maxsize=LAYER_COUNT)
def thorax_layer(index: int) -> np.ndarray:
    rng = np.random.default_rng(index)
    plane = _bent_plane(rng)
    layer = rng.uniform(0.03, 0.15) * clouds(rng, _SHAPE, 12, 250, slope=1.0)
    layer += _lung(rng)
    if rng.random() < 0.5:
        layer += _lung_vessels(rng)
    for part, chance in ((_ribs, 0.7), (_ribs, 0.3), (_spine, 0.6), (_bone_lines, 0.6), (_dome, 0.7), (_dome, 0.5)):
        if rng.random() < chance:
            layer += part(rng, plane * random_direction(rng))
    return layer


@lru_cache(maxsize=LAYER_COUNT)
def bone_edge_layer(index: int) -> np.ndarray:
    """One kind of bone after edge enhancement, its darkest lines at about -1."""
    rng = np.random.default_rng([index, 1])
    bone = (_spine, _spine, _ribs, _bone_lines)[index % 4](rng, _bent_plane(rng) * rng.uniform(0.9, 1.6))
    edges = blur(bone, 0.8) - blur(bone, log_uniform(rng, 4, 14))
    return (edges / -np.percentile(edges, 0.7)).astype(np.float32)


def diaphragm_shadow(rng: np.random.Generator, size: int) -> np.ndarray:
    """From 0 to 1 behind a dome whose edge crosses a square view."""
    radius = rng.uniform(150, 500)
    centre = complex(size, size) / 2 + (radius + rng.uniform(-0.25, 0.3) * size) * random_direction(rng)
    axis = np.arange(size, dtype=np.float32)
    depth = radius - np.hypot(axis[:, None] - float(centre.real), axis - float(centre.imag))
    return _rounded_edge(depth, log_uniform(rng, 3, 45))


def _rounded_edge(depth: np.ndarray, width: float) -> np.ndarray:
    return blur(np.tanh(depth.clip(0) / width) ** 0.7, 1.5)


def _bent_plane(rng: np.random.Generator) -> np.ndarray:
    """Each pixel's place from the centre, as a complex number, gently warped."""
    plane = np.arange(_SHAPE[0], dtype=np.float32)[:, None] + 1j * np.arange(_SHAPE[1], dtype=np.float32) - 256 - 256j
    return plane + 9 * smooth_field(rng, _SHAPE, 130) + 9j * smooth_field(rng, _SHAPE, 130)


def _lung_vessels(rng: np.random.Generator) -> np.ndarray:
    """Trees too, but with no dye: faint, blurred and broken up."""
    heading = rng.uniform(0, 2 * np.pi)
    tree, _ = coronary_tree(rng, heading)
    shadow = np.tanh(path_length(tree.moved(256 + 256j - 200 * np.exp(1j * heading)), _SHAPE) / 8)
    patchy = (0.5 + 0.6 * smooth_field(rng, _SHAPE, 16)).clip(0)
    return -log_uniform(rng, 0.04, 0.12) * blur(shadow * patchy, rng.uniform(2, 3.5))


def _ragged(rng: np.random.Generator) -> np.ndarray:
    """A factor of about 1 that breaks a bone's outline up, as its inner structure does."""
    return (1 + rng.uniform(0.15, 0.55) * clouds(rng, _SHAPE, 6, 30, slope=0.3)).clip(0)


def _lung(rng: np.random.Generator) -> np.ndarray:
    """Mottle and soft streaks, stretched in one direction and strong only in places."""
    narrow = (int(_SHAPE[0] / rng.uniform(1, 3.5)), _SHAPE[1])
    mottle = clouds(rng, narrow, log_uniform(rng, 3, 8), 30, slope=rng.uniform(0, 0.7))
    streaks = np.exp(-((clouds(rng, narrow, 12, 70, slope=0.9) / 0.2) ** 2)) * smooth_field(rng, narrow, 18).clip(0)
    texture = cv2.resize(mottle - rng.uniform(0, 2.5) * blur(streaks, 1.5), _SHAPE)
    return log_uniform(rng, 0.02, 0.08) * texture * (0.7 + 0.6 * smooth_field(rng, _SHAPE, 200)).clip(0.1)


def _ribs(rng: np.random.Generator, plane: np.ndarray) -> np.ndarray:
    """Wide arcs with denser edges."""
    spacing = rng.uniform(60, 130)
    across = abs(abs(plane - rng.uniform(250, 900)) % spacing - spacing / 2) - spacing * rng.uniform(0.13, 0.28)
    body = 0.5 - 0.5 * np.tanh(across / rng.uniform(1, 4))
    cortex = np.exp(-(((across + 2) / rng.uniform(1.5, 4.5)) ** 2)) * (0.6 + 0.5 * smooth_field(rng, _SHAPE, 70))
    visible = (0.7 + 0.5 * smooth_field(rng, _SHAPE, 200)).clip(0)
    return -log_uniform(rng, 0.04, 0.25) * visible * (body + rng.uniform(0, 0.9) * cortex * _ragged(rng))


def _spine(rng: np.random.Generator, plane: np.ndarray) -> np.ndarray:
    """A column of waisted blocks with dense end plates."""
    height = rng.uniform(70, 120)
    rough = plane + sum(rng.uniform(1, 4) * axis * clouds(rng, _SHAPE, 10, 50, slope=1) for axis in (1, 1j))
    from_disc = abs(rough.real % height - height / 2)
    side = abs(rough.imag - rng.uniform(-120, 120)) - height * 0.75 + 0.2 * from_disc
    outside = np.maximum(side, height * 0.08 - from_disc)
    shell = np.exp(-((outside / rng.uniform(2, 5)) ** 2)) * (0.7 + 0.6 * smooth_field(rng, _SHAPE, 30))
    return -log_uniform(rng, 0.06, 0.25) * (rng.uniform(0, 0.5) * (1 - np.tanh(outside / 3)) + shell) * _ragged(rng)


def _bone_lines(rng: np.random.Generator, plane: np.ndarray) -> np.ndarray:
    """Short arcs, sharp on one side: the edges of pedicles, joints and bronchi."""
    level = smooth_field(rng, _SHAPE, log_uniform(rng, 25, 70))
    distance = level / (np.hypot(*np.gradient(level)) + 0.005)
    line = np.exp(-abs(distance) / np.where(distance > 0, rng.uniform(1, 2.5), rng.uniform(2, 9)).astype(np.float32))
    return -log_uniform(rng, 0.06, 0.25) * blur(line * _ragged(rng), 1) * smooth_field(rng, _SHAPE, 50).clip(0, 1.2)


def _dome(rng: np.random.Generator, plane: np.ndarray) -> np.ndarray:
    """The diaphragm or the heart's shadow."""
    radius = rng.uniform(130, 500)
    depth = radius - abs(plane - radius - rng.uniform(-150, 150))
    return -rng.uniform(0.1, 0.9) * _rounded_edge(depth, log_uniform(rng, 4, 70))
