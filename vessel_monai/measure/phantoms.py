"""Simulated angiograms whose diameters are known exactly, to check the measurements against.

They share no code with the pictures that the bundles train on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree


@dataclass
class Tube:
    """(column, row) points half a pixel apart, and the diameter at each."""

    points: np.ndarray
    diameters: np.ndarray

    def narrowed(self, percent: float, length: float, share: float = 0.5) -> "Tube":
        """With a smooth narrowing that is `length` pixels long at half its depth, `share` of the way along."""
        along = (np.arange(len(self.points)) - int(share * len(self.points))) / 2
        return Tube(self.points, self.diameters * (1 - percent / 100 * 0.5 ** ((2 * along / length) ** 2)))


def tube(
    start: Sequence[float], heading: float, length: float, diameter: float, taper: float = 0.0, swing: float = 0.0
) -> Tube:
    """It loses the share `taper` of its diameter on the way, and its heading swings by `swing` radians either way."""
    along = np.arange(0, length, 0.5)
    angles = heading + swing * np.sin(along / 45)
    points = np.add(start, 0.5 * np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0))
    return Tube(points, diameter * (1 - taper * along / length))


def healthy_tree(rng: np.random.Generator, start: Sequence[float], heading: float, diameter: float) -> list[Tube]:
    """Tapering, winding vessels that fork by Murray's law, and often cross."""
    trunk = tube(start, heading, rng.uniform(60, 90) + 4 * diameter, diameter, 0.1, rng.uniform(-0.5, 0.5))
    tubes, flow, side = [trunk], rng.uniform(0.15, 0.5), rng.choice([-1, 1])
    leaving = np.arctan2(*(trunk.points[-1] - trunk.points[-2])[::-1])
    for share, turn in ((flow, side * rng.uniform(0.5, 1.1)), (1 - flow, -side * rng.uniform(0.1, 0.5))):
        if (child := trunk.diameters[-1] * share ** (1 / 3)) > 4:
            tubes += healthy_tree(rng, trunk.points[-1], leaving + turn, child)
    return tubes


def chords(tubes: Sequence[Tube], shape: tuple[int, int]) -> np.ndarray:
    """The length of each pixel's ray within the tubes. Tubes that touch end to end are one lumen; others add up."""
    total, fine = np.zeros((2 * shape[0], 2 * shape[1]), np.float32), []
    for each in tubes:
        near = np.zeros(total.shape, np.uint8)
        course = (2 * each.points[::8, ::-1]).astype(np.int32)
        cv2.polylines(near, [course], False, (1,), int(2 * each.diameters.max()) + 20)
        fine.append(np.argwhere(near))
    joints = KDTree([each.points[0] for each in tubes])
    for each, cells in zip(tubes, fine, strict=True):
        places = cells / 2 - 0.25
        distance, nearest = KDTree(each.points).query(places)
        chord = np.sqrt(np.maximum(each.diameters[nearest] ** 2 - 4 * distance**2, 0))
        at_joint = joints.query(places, distance_upper_bound=2.5 * each.diameters.max())[0] < np.inf
        before = total[tuple(cells.T)]
        total[tuple(cells.T)] = np.where(at_joint, np.maximum(before, chord), before + chord)
    return total


def radiograph(
    rng: np.random.Generator,
    tubes: Sequence[Tube],
    shape: tuple[int, int] = (512, 448),
    attenuation: float = 0.035,
    blur: float = 1.0,
    noise: float = 3.0,
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit (X, Y) picture of the tubes over uneven tissue, and their true mask. `noise` is in grey levels."""
    depth = chords(tubes, shape)
    mask = cv2.resize((depth > 0).astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA) >= 0.5
    tissue = sum(
        strength * cv2.resize(rng.normal(size=np.array(shape) // cell + 2), shape[::-1], interpolation=cv2.INTER_CUBIC)
        for cell, strength in ((160, 0.15), (45, 0.05), (12, 0.015))
    )
    passed = cv2.resize(np.exp(-attenuation * depth), shape[::-1], interpolation=cv2.INTER_AREA)
    image = 140 * np.exp(tissue) * cv2.GaussianBlur(passed, (0, 0), blur) + rng.normal(0, noise, shape)
    return image.clip(0, 255).round().astype(np.uint8), mask
