"""Scanning a simulated eye with a simulated device."""

from dataclasses import dataclass

import numpy as np

from mld_monai.simulate.device import STYLES, Device, random_device
from mld_monai.simulate.eye import Eye
from mld_monai.simulate.fields import from_decibels, smooth_field
from mld_monai.surfaces import Surfaces
from vessel_monai.errors import InputError


@dataclass
class SimulatedScan:
    """A scan and its truth. `image` (uint8), `vessels` and `region` have axes (column, row, B-scan)."""

    image: np.ndarray
    vessels: np.ndarray
    surfaces: Surfaces
    inner_membrane: np.ndarray
    spacing_mm: tuple[float, float, float]

    @property
    def region(self) -> np.ndarray:
        return self.surfaces.mask(self.image.shape[1]).transpose(1, 2, 0)


def simulate_scan(
    seed: int,
    shape: tuple[int, int, int] = (256, 320, 32),
    spacing_mm: tuple[float, float, float] = (0.015, 0.004, 0.015),
    style: str | Device | None = None,
    thickness_um: float | None = None,
    lesions: bool = False,
) -> SimulatedScan:
    """A scan of a new eye, near its fovea.

    Args:
        seed: decides the eye, and the noise.
        shape: columns, rows and B-scans.
        spacing_mm: across, down and between B-scans.
        style: a name in `STYLES`, or a `Device`; by default a random one.
        thickness_um: the choroid's typical thickness; by default random.
        lesions: whether drusen, fluid or atrophy may occur.
    """
    rng = np.random.default_rng([seed, 2])
    eye = Eye(rng, thickness_um, lesions=lesions)
    if isinstance(style, str) and style not in STYLES:
        raise InputError(f"unknown device style {style!r}; choose from {', '.join(STYLES)}")
    centre = rng.normal(0, 250, 2)
    device = STYLES[style] if isinstance(style, str) else style or random_device(rng)
    # The tissue reaches from about 320 µm above the membrane to the choroid's thickness under it.
    membrane_um = (shape[1] * spacing_mm[1] * 1000 + 320 - eye.thickness_um) / 2
    return image_eye(rng, eye, device, shape, spacing_mm, (centre[0], centre[1]), membrane_um)


def image_eye(
    rng: np.random.Generator,
    eye: Eye,
    device: Device,
    shape: tuple[int, int, int],
    spacing_mm: tuple[float, float, float],
    centre_um: tuple[float, float],
    membrane_um: float,
    levelled: float = 0.0,
) -> SimulatedScan:
    """Scan around `centre_um`, with Bruch's membrane `membrane_um` under the first row on average.

    `levelled` is the share of the membrane's tilt and curve that is taken out of each B-scan.
    """
    columns, rows, count = shape
    across, down, between = (1000 * step for step in spacing_mm)
    x = centre_um[0] + (np.arange(columns) - (columns - 1) / 2) * across
    z = np.arange(rows) * down
    level = eye.membrane(x, centre_um[1]).mean()
    roll_off = -device.roll_off * (z - membrane_um) / 1000
    vignette = smooth_field(rng, (columns, 1), (2500 / across, 1)) * rng.uniform(0, 1.8)
    images, vessels, depths, present = [], [], [], []
    for y in centre_um[1] + (np.arange(count) - (count - 1) / 2) * between:
        lift = level - membrane_um + levelled * (eye.membrane(x, y) - level) + rng.normal(0, device.motion_um)
        section = eye.section(x, y, z, device.penetration, lift)
        gain = from_decibels((roll_off + vignette + rng.normal(0, device.flicker_decibels)).astype(np.float32))
        images.append((device.record(rng, section.reflectance, across, down, gain) * 255 + 0.5).astype(np.uint8))
        vessels.append(section.vessels)
        depths.append(section.surfaces / down)
        present.append(section.has_choroid)
    inner, upper, lower = np.stack(depths, axis=1).astype(np.float32)
    return SimulatedScan(
        np.stack(images).transpose(1, 2, 0),
        np.stack(vessels).transpose(1, 2, 0),
        Surfaces(upper, lower, np.stack(present)),
        inner,
        spacing_mm,
    )
