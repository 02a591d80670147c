"""Bench phantoms: even tubes of dye with no chest around them, which in a patient would be catheters."""

import numpy as np

from darl_monai.synthesis.composite import Composite
from darl_monai.synthesis.noise import blur, clouds, log_uniform, smooth_curves
from darl_monai.synthesis.tubes import Tubes, footprint, path_length


def compose_phantom(rng: np.random.Generator, size: int) -> Composite:
    shape = (size, size)
    pieces = [piece for _ in range(rng.choice([1, 1, 1, 2, 4])) for piece in _branched_tube(rng, size)]
    tubes = Tubes.join(pieces)
    # The walls of a phantom's tubes are joined, so where they meet the dye does not add up.
    lumen = np.max([path_length(piece, shape) for piece in pieces], axis=0)
    saturation = log_uniform(rng, 2, 12) if rng.random() < 0.2 else 100
    dye = saturation * np.tanh(lumen / saturation)
    contrast = min(1.2, log_uniform(rng, 0.02, 0.12) * 2 * tubes.radius.max())
    bath = rng.uniform(0, 0.35) ** 1.3 * clouds(rng, shape, log_uniform(rng, 8, 80), 200, rng.uniform(0.7, 1.3))
    background = (log_uniform(rng, 0.35, 0.8) * np.exp(bath)).astype(np.float32)
    image = background * blur(np.exp(-contrast * dye / max(dye.max(), 1)), log_uniform(rng, 0.4, 2))
    noise = min(log_uniform(rng, 0.001, 0.04), 0.3 * contrast) * rng.standard_normal(shape, np.float32)
    image = np.round((image + noise).clip(0, 1) * 255).astype(np.float32) / 255
    return Composite(image, footprint(tubes, shape), background.clip(0, 1), np.zeros(shape, np.float32))


def _branched_tube(rng: np.random.Generator, size: int) -> list[Tubes]:
    # The thin ones take longest to learn, as they are the most like catheters.
    radius, heading = log_uniform(rng, 1.7, float(rng.choice([5, 12]))), rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.2:
        heading = np.pi / 2 * rng.integers(4)
    main = _tube(rng, heading, int(rng.uniform(150, 800)), radius)
    main = main.moved(complex(*rng.uniform(0.15 * size, 0.85 * size, 2)) - rng.choice(main.position))
    branches = []
    for start in rng.choice(main.position, rng.choice([0, 0, 1, 2, 4])):
        leaving = heading + rng.choice([-1, 1]) * rng.uniform(0.4, 1.5)
        branch = _tube(rng, leaving, int(rng.uniform(60, 300)), max(1.2, radius * rng.uniform(0.4, 1)))
        branches.append(branch.moved(start))
    return [main, *branches]


def _tube(rng: np.random.Generator, heading: float, length: int, radius: float) -> Tubes:
    """From the origin; straight or winding, and often with a narrowing."""
    along = np.arange(length)
    swing = max(0, rng.uniform(-0.15, 0.5)) * smooth_curves(rng, 1, length, rng.uniform(50, 160))[0]
    radii = radius * (1 - max(0, rng.uniform(-0.6, 0.4)) * along / length)
    if rng.random() < 0.4:
        radii *= 1 - rng.uniform(0.2, 0.85) * np.exp(-(((along - rng.uniform(0, length)) / rng.uniform(6, 30)) ** 2))
    return Tubes(np.exp(1j * (heading + swing)).cumsum(), radii, np.ones(length))
