"""Simulated B-scans on the region network's grid, with the clutter of real exports, and pictures without a retina."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from mld_monai.simulate import Eye, image_eye, random_device
from mld_monai.simulate.fields import log_uniform, smooth_field

COLUMNS, ROWS = 96, 128
NETWORK_LIFETIME, NETWORKS_AT_ONCE = 100, 12
DRAWS_PER_SCAN, SCANS_AT_ONCE = 5, 512
ABSENT = -1000.0
"""The row of a surface that a column doesn't have."""


def training_eye(seed: int, index: int, rng: np.random.Generator, networks: int = NETWORKS_AT_ONCE) -> Eye:
    """Eye number `index` of a stream. Its vessel network is one of a few, which are slowly replaced."""
    return Eye(rng, network=1000 * seed + index // NETWORK_LIFETIME + int(rng.integers(networks)))


def simulated_bscan(seed: int, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """A B-scan from 0 to 1, the rows (3, column) of its inner membrane and two choroid borders, and its row height.

    Rendering costs half as much as a training step, so each scan is drawn a few times, with new clutter.
    """
    image, truth, down = _render(seed, index // DRAWS_PER_SCAN + int(rng.integers(SCANS_AT_ONCE)))
    direction = rng.choice([-1, 1])
    image, truth = image[::direction].copy(), truth[:, ::direction].copy()
    _add_clutter(rng, image, truth)
    return image, truth, down


@lru_cache(maxsize=2 * SCANS_AT_ONCE)
def _render(seed: int, number: int) -> tuple[np.ndarray, np.ndarray, float]:
    rng = np.random.default_rng([seed, number, 3])
    # Half are as the second pass sees them, levelled and at the nominal scale; the rest as the first pass may.
    levelled = rng.random() < 0.55
    across = log_uniform(rng, 27, 58) if levelled else log_uniform(rng, 24, 100)
    down = log_uniform(rng, 6.8, 9.5) if levelled else log_uniform(rng, 5.5, 17)
    height = ROWS * down
    membrane_um = height * (rng.uniform(0.2, 0.4) if levelled else rng.uniform(0.12, 0.85))
    if rng.random() < 0.03:
        membrane_um = -rng.uniform(100, 600)
    device = random_device(rng)
    device = replace(device, looks=device.looks * log_uniform(rng, 1, 12), motion_um=0)
    finer = 1 + (rng.random() < 0.4)
    shape, spacing = (COLUMNS * finer, ROWS, 1), (across / finer / 1000, down / 1000, 0)
    centre = (rng.uniform(-3500, 3500), rng.normal(0, 1500) * (rng.random() < 0.7))
    flatness = rng.uniform(0.93, 1.05) if levelled else rng.uniform(-0.8, 0.5)
    eye = training_eye(seed, number, rng)
    eye.tilt[0] += rng.normal(0, 0.15) * (rng.random() < 0.3)
    scan = image_eye(rng, eye, device, shape, spacing, centre, membrane_um, flatness)
    image = scan.image[..., 0].reshape(COLUMNS, finer, ROWS).mean(1, dtype=np.float32) / 255
    truth = np.concatenate([scan.inner_membrane, scan.surfaces.upper, scan.surfaces.lower])
    truth = truth.reshape(3, COLUMNS, finer).mean(2)
    truth[:, ~scan.surfaces.present[0, ::finer]] = ABSENT
    return image, truth, down


def _add_clutter(rng: np.random.Generator, image: np.ndarray, truth: np.ndarray) -> None:
    """Floaters, the posterior hyaloid, orbital fat, the blank margins that registration leaves, and lettering."""
    rows, columns = np.arange(ROWS), np.arange(COLUMNS)[:, None]
    inner, lower = truth[0][:, None], truth[2][:, None]
    if rng.random() < 0.3:
        blotches = np.maximum(smooth_field(rng, image.shape, (rng.uniform(4, 25), rng.uniform(2, 12))) - 0.5, 0)
        image += blotches * rng.uniform(0, 0.08) * ((rows < inner) | (rows > lower + rng.uniform(8, 40)))
    if rng.random() < 0.12:
        hyaloid = inner - np.abs(smooth_field(rng, (COLUMNS, 1), (50, 1))) * 15
        image += np.exp(-((rows - hyaloid) ** 2)) * rng.uniform(0.05, 0.3)
    blank = rng.choice([0.0, 1.0, float(np.median(image))], p=[0.75, 0.15, 0.1])
    if rng.random() < 0.2:
        edge = lower.max() + rng.uniform(3, 45) + rng.normal(0, 0.1) * (columns - COLUMNS / 2)
        image[rows > np.maximum(edge, lower + 2)] = blank
    if rng.random() < 0.1:
        image[rows < np.minimum(rng.uniform(0, 40) + rng.normal(0, 0.1) * columns, inner - 2)] = blank
    if rng.random() < 0.1:
        margin = slice(int(rng.integers(1, 25))) if rng.random() < 0.5 else slice(-int(rng.integers(1, 25)), None)
        image[margin], truth[:, margin] = blank, ABSENT
    if rng.random() < 0.08:
        column, row = rng.integers(COLUMNS), rng.integers(ROWS * 3 // 4, ROWS)
        image[column : column + rng.integers(1, 20), row : row + rng.integers(1, 6)] = 1


def picture_without_retina(seed: int, index: int, rng: np.random.Generator) -> np.ndarray:
    """A B-scan that is upside down or on its side, or noise, clouds, shapes and lines."""
    kind = rng.random()
    if kind < 0.4:
        image = simulated_bscan(seed, index, rng)[0]
        return image[:, ::-1] if kind < 0.34 else cv2.resize(image.T, (ROWS, COLUMNS))
    image = np.zeros((COLUMNS, ROWS), np.float32)
    for _ in range(rng.integers(4)):
        cell = log_uniform(rng, 2, 60)
        cloud = smooth_field(rng, image.shape, (cell * log_uniform(rng, 0.5, 6), cell))
        image += (cloud > 0 if rng.random() < 0.3 else cloud) * rng.uniform(0, 0.3)
    for _ in range(rng.integers(7)):
        row = rng.uniform(0, ROWS) + rng.normal(0, 0.4) * np.arange(COLUMNS)[:, None]
        row = row + smooth_field(rng, (COLUMNS, 1), (30, 1)) * rng.uniform(0, 12)
        image += np.exp(-(((np.arange(ROWS) - row) / log_uniform(rng, 0.7, 12)) ** 2)) * rng.normal(-0.1, 0.3)
    return image + rng.standard_normal(image.shape, dtype=np.float32) * log_uniform(rng, 0.002, 0.15)
