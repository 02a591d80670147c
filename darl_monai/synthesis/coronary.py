"""Coronary trees and the catheters that fill them, for a 512-pixel frame, with the ostium at the origin."""

from dataclasses import replace

import numpy as np

from darl_monai.synthesis.noise import log_uniform, smooth_curves
from darl_monai.synthesis.trees import Habit, Sprouts, grow_tree
from darl_monai.synthesis.tubes import Tubes

# Readers pass over twigs, and follow a real branch until it fades. Radii, in pixels.
_THINNEST_BRANCH = 2.0
_THINNEST_LABELLED = 1.35
_TORTUOUS_SHARE = 0.35


def coronary_tree(rng: np.random.Generator, heading: float, plain: bool = False) -> tuple[Tubes, Tubes]:
    """Returns every vessel, and those that belong in the mask. A `plain` tree is as smooth as a graft or a phantom."""
    trunk_count = rng.choice([1, 2, 3], p=[0.4, 0.4, 0.2])
    radius = log_uniform(rng, 5, 13) * rng.uniform(0.7, 1, trunk_count)
    trunks = Sprouts(
        position=np.zeros(trunk_count, complex),
        heading=heading + rng.normal(0, 0.3, trunk_count),
        radius=radius,
        length=rng.uniform(380, 800, trunk_count),
        density=rng.uniform(0.8, 1.1, trunk_count),
        buried=np.where(np.arange(trunk_count) == 0, 0, rng.uniform(10, 50)),
    )
    habit = Habit(
        bend=2.4 if trunk_count == 1 else 1.4,
        winding=log_uniform(rng, 0.1, 0.9),
        dipping=rng.uniform(0.1, 0.6),
        branch_spacing=log_uniform(rng, 35, 120),
        branch_ratio=(0.1, rng.uniform(0.5, 0.85)),
        length_per_radius=rng.uniform(55, 100),
        narrowed=0.35,
        thinnest=0.55,
    )
    if plain:
        trunks = replace(trunks, radius=(radius * rng.uniform(0.5, 1)).clip(1.25 * _THINNEST_BRANCH))
        habit = replace(habit, winding=rng.uniform(0.02, 0.25), dipping=0, branch_spacing=150, unevenness=0)
    elif rng.random() < _TORTUOUS_SHARE:
        habit = replace(habit, winding=habit.winding / 2, meandering=rng.uniform(0.9, 1.7))
    tree, calibre, first_calibre = grow_tree(rng, trunks, habit)
    # Small vessels show more than their width explains: the dye arrives undiluted, and detectors boost fine detail.
    tree = replace(tree, density=tree.density * (5 / calibre.clip(1.5)) ** rng.uniform(0.2, 0.75))
    return tree, tree[(calibre > _THINNEST_LABELLED) & (first_calibre > _THINNEST_BRANCH)]


def catheter(rng: np.random.Generator, tip: complex, heading: float) -> Tubes:
    """A smooth tube of even width that curls near its tip and runs out of the frame; filled with dye, or hollow."""
    length = 700
    along = np.arange(length)
    curl = rng.normal(0, 1.1) * (1 - np.exp(-along / rng.uniform(12, 70)))
    elbow = rng.normal(0, 1.3) * (1 + np.tanh((along - rng.uniform(25, 150)) / log_uniform(rng, 7, 50))) / 2
    position = tip + np.exp(1j * (heading + curl + elbow + 0.12 * smooth_curves(rng, 1, length, 120)[0])).cumsum()
    radius = np.full(length, rng.uniform(2.8, 6))
    wall = Tubes(position, radius, np.full(length, rng.uniform(0.6, 2.0)))
    if rng.random() < 0.65:
        return wall
    return Tubes.join([wall, Tubes(position, radius * 0.72, -wall.density * rng.uniform(0.4, 1))])


def catheter_shaft(rng: np.random.Generator, through: complex) -> Tubes:
    """The catheter in the descending aorta: all but straight, with a path length of 1 along its middle."""
    length = 900
    position = _course(rng, through, length, swing=(0.02, 0.2), bend_length=250)
    radius = np.full(length, rng.uniform(2.2, 5))
    return Tubes(position, radius, 0.5 / radius)


def sinus_rim(rng: np.random.Generator, ostium: complex, heading: float) -> Tubes:
    """Dye that flows back from the ostium and lines the aortic sinus: a crescent that thins towards its horns."""
    reach = rng.uniform(8, 70, 2)
    along = np.arange(-reach[0], reach[1])
    left = 1 - abs(along) / reach[(along > 0).astype(int)]
    curvature, radius = 1 / rng.uniform(20, 70), rng.uniform(3, 10)
    arc = (np.exp(1j * curvature * along) - 1) / curvature - rng.uniform(0.3, 1.5) * radius
    ragged = (1 + 0.3 * smooth_curves(rng, 1, len(along), 12)[0]).clip(0.3)
    return Tubes(ostium + arc * np.exp(1j * heading), 1 + radius * left * ragged, rng.uniform(0.3, 1) * left**0.5)


def wire(rng: np.random.Generator, start: complex) -> Tubes:
    """An ECG lead, a pacing lead or a guide wire: thin, dense and smooth."""
    length = 800
    position = _course(rng, start, length, swing=(0.1, 0.6), bend_length=150)
    radius = log_uniform(rng, 0.7, 4)
    density = rng.uniform(3, 9) / radius
    return Tubes(position, np.full(length, radius), np.full(length, density))


def _course(
    rng: np.random.Generator, middle: complex, length: int, swing: tuple[float, float], bend_length: int
) -> np.ndarray:
    """A smooth line in any direction, whose heading wanders by an angle drawn from `swing`."""
    heading = rng.uniform(0, 2 * np.pi) + rng.uniform(*swing) * smooth_curves(rng, 1, length, bend_length)[0]
    position = np.exp(1j * heading).cumsum()
    return position - position[length // 2] + middle
