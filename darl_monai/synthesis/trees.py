"""Vessel trees that taper, branch, wind and narrow. Sizes are pixels at the bundle's working size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from darl_monai.synthesis.noise import smooth_curves
from darl_monai.synthesis.tubes import Tubes


@dataclass(frozen=True)
class Sprouts:
    """Where the branches of one generation start. One array entry a branch."""

    position: np.ndarray
    heading: np.ndarray
    radius: np.ndarray
    length: np.ndarray
    density: np.ndarray
    buried: np.ndarray  # the first stretch lies within the parent, and adds no dye


@dataclass(frozen=True)
class Habit:
    """How a tree grows.

    Attributes:
        bend: spread of a branch's steady turn, in radians over its whole length.
        winding: spread of the heading's short swings, in radians.
        dipping: spread of the angle out of the picture's plane, in radians.
        branch_spacing: mean length between side branches.
        branch_ratio: range of a side branch's radius over its parent's.
        length_per_radius: a side branch's typical length over its radius.
        narrowed: share of the branches that have a stenosis.
        thinnest: no branch starts with a smaller radius.
        unevenness: scales the ripple of width and density, and the taper.
        meandering: the most that a thin vessel's heading swings to each side in regular waves, in radians.
    """

    bend: float
    winding: float
    dipping: float
    branch_spacing: float
    branch_ratio: tuple[float, float]
    length_per_radius: float
    narrowed: float
    thinnest: float
    unevenness: float = 1.0
    meandering: float = 0.0


class Tree(NamedTuple):
    """Tubes and, for each of their samples, the radius without a stenosis: there, and where its branch began."""

    tubes: Tubes
    calibre: np.ndarray
    first_calibre: np.ndarray


def grow_tree(rng: np.random.Generator, trunks: Sprouts, habit: Habit, generations: int = 4) -> Tree:
    parts, sprouts = [], trunks
    for generation in range(generations):
        if len(sprouts.radius) == 0:
            break
        part, heading = _grow(rng, sprouts, habit, tip_ratio=0.75 if generation == 0 else 0.5)
        parts.append(part)
        sprouts = _side_branches(rng, part.tubes, heading, part.calibre, habit)
    tubes, calibres, first_calibres = zip(*parts, strict=True)
    return Tree(Tubes.join(tubes), np.concatenate(calibres), np.concatenate(first_calibres))


def _grow(rng: np.random.Generator, sprouts: Sprouts, habit: Habit, tip_ratio: float) -> tuple[Tree, np.ndarray]:
    """Grows a whole generation at once, a branch to a row. Also returns each sample's heading."""
    count, longest = len(sprouts.radius), int(sprouts.length.max()) + 1
    along = np.arange(longest, dtype=np.float32)
    share = np.minimum(along / sprouts.length[:, None].astype(np.float32), 1)

    def each(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1)).astype(np.float32)

    def curves(period: float) -> np.ndarray:
        return smooth_curves(rng, count, longest, period)

    # The last fifth runs out to a thread, so that no vessel ends bluntly.
    loss = (1 - tip_ratio * each(0.4, 1.1)) * (1 + habit.unevenness) / 2
    taper = (1 - loss * share ** each(0.6, 1.5)) * np.minimum(1, 0.25 + 3.75 * (1 - share))
    calibre = (
        sprouts.radius[:, None].astype(np.float32) * taper * (1 + habit.unevenness * each(0.01, 0.09) * curves(18))
    )
    stenosis = np.exp(-(((share - each(0.05, 0.7)) * sprouts.length[:, None] / each(5, 22)) ** 2))
    radius = calibre * (1 - (each(0, 1) < habit.narrowed) * each(0.25, 0.82) * stenosis)

    # Thick vessels are too stiff for short swings.
    swings = (
        curves(55) + curves(24) * np.minimum(1, 4 / calibre) + each(0, 1.2) * curves(11) * np.minimum(1, 4 / calibre**2)
    )
    turn = habit.bend * rng.standard_normal((count, 1), np.float32) * share + habit.winding * each(0.4, 1.5) * swings
    if habit.meandering:
        # A tortuous artery coils more, and more tightly, as it thins. Its waves are a dozen radii long or so.
        phase = (2 * np.pi / (each(10, 22) * calibre.clip(2.2) * np.exp(0.25 * curves(30)))).cumsum(axis=1)
        reach = (0.8 + 0.35 * curves(50)).clip(0, 1) * np.minimum(1, (3.5 / calibre) ** 2)
        turn += habit.meandering * each(0.3, 1) * reach * np.sin(phase + each(0, 2 * np.pi))
    heading = sprouts.heading[:, None] + turn - turn[:, :1] * np.exp(-along / 20)
    step = np.cos((habit.dipping * (0.85 * curves(45) + 0.5 * curves(14))).clip(-1.25, 1.25)) * np.exp(1j * heading)
    position = sprouts.position[:, None] + step.cumsum(axis=1)

    emerged = (along / (sprouts.buried[:, None] + 1) - 0.4).clip(0, 1)
    drift = each(0.03, 0.2) * curves(45) + each(-0.3, 0.4) * share
    density = sprouts.density[:, None] * emerged * np.exp(habit.unevenness * drift)
    alive = share < 1
    tubes = Tubes(position[alive], radius[alive], density[alive])
    return Tree(tubes, calibre[alive], np.repeat(sprouts.radius, alive.sum(axis=1))), heading[alive]


def _side_branches(
    rng: np.random.Generator, parents: Tubes, heading: np.ndarray, calibre: np.ndarray, habit: Habit
) -> Sprouts:
    at = np.flatnonzero(rng.random(len(calibre)) < 1 / habit.branch_spacing)
    ratio = rng.uniform(*habit.branch_ratio, len(at))
    viable = calibre[at] * ratio > habit.thinnest
    at, ratio = at[viable], ratio[viable]
    radius = calibre[at] * ratio
    # A thin branch leaves at a wider angle than a thick one.
    angle = rng.choice([-1, 1], len(at)) * rng.uniform(0.4, 1.3, len(at)) * (1.45 - ratio)
    return Sprouts(
        position=parents.position[at],
        heading=heading[at] + angle,
        radius=radius,
        length=(habit.length_per_radius * radius * rng.uniform(0.5, 1.4, len(at))).clip(12, 420),
        density=np.maximum(parents.density[at], 0.6) * rng.uniform(0.75, 1.15, len(at)),
        buried=calibre[at],
    )
