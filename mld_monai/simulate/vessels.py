"""Three-dimensional networks of choroidal vessels.

A network is a few sheets of tubes, coarse near the sclera and fine near Bruch's membrane, which rise, sink and join.
A sheet is stored as en-face maps, so a B-scan at any place and resolution costs one line of look-ups.
"""

from functools import lru_cache

import cv2
import numpy as np

from mld_monai.simulate.fields import smooth_field

TILE_PIXELS = 384
PIXEL_UM = 10.0
REFERENCE_THICKNESS_UM = 280.0
# Radius in micrometres, and depth as a fraction of the thickness: Haller's layer first, then Sattler's.
SHEETS = ((84.0, 0.74), (50.0, 0.74), (44.0, 0.44), (27.0, 0.28), (18.0, 0.16))


@lru_cache(maxsize=32)
def vessel_network(seed: int) -> np.ndarray:
    """Maps (sheet, x, y, 3) of the distance to the nearest centre line, and that line's radius and relative depth."""
    rng = np.random.default_rng([seed, 1])
    packed = seed % 4 != 0
    heading = rng.uniform(0, np.pi)
    sheets = []
    for radius, depth in SHEETS:
        draw = _packed_lines if packed and rng.random() < 0.8 else _branching_lines
        calibre = draw(rng, radius / PIXEL_UM, heading + rng.normal(0, 0.5))
        calibre *= radius * np.exp(0.18 * smooth_field(rng, calibre.shape, (40, 40)))
        level = depth + (0.07 if packed else 0.13) * smooth_field(rng, calibre.shape, (45, 45))
        distance, nearest = cv2.distanceTransformWithLabels(
            (calibre == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        on_line = calibre > 0
        maps = [distance * PIXEL_UM, calibre[on_line][nearest - 1], level[on_line][nearest - 1]]
        sheets.append(cv2.GaussianBlur(np.dstack(maps), (3, 3), 0.7))
    return np.stack(sheets)


def _packed_lines(rng: np.random.Generator, radius: float, heading: float) -> np.ndarray:
    """Evenly spaced, meandering lines, as in a real Haller's layer: the zeros of oriented narrow-band noise."""
    fx, fy = np.fft.fftfreq(TILE_PIXELS)[:, None], np.fft.rfftfreq(TILE_PIXELS)
    ring = np.hypot(fx, fy) * radius * rng.uniform(6.3, 8.5)
    gain = np.exp(-(((ring - 1) / 0.35) ** 2) + rng.uniform(0.3, 2) * np.cos(2 * (np.arctan2(fy, fx) - heading)))
    positive = np.fft.irfft2(gain * np.exp(2j * np.pi * rng.random(gain.shape))) > 0
    lines = (positive != np.roll(positive, 1, 0)) | (positive != np.roll(positive, 1, 1))
    return lines.astype(np.float32)


def _branching_lines(rng: np.random.Generator, radius: float, heading: float) -> np.ndarray:
    """Trees whose branches thin at each fork. A line's pixels hold its radius relative to the sheet's."""
    lines = np.zeros((TILE_PIXELS, TILE_PIXELS), np.float32)
    length = int(14 * radius + 20)
    roots = max(1, round(TILE_PIXELS**2 / (radius * length * rng.uniform(17, 27))))
    tips = rng.uniform(0, TILE_PIXELS, (2, roots))
    angles = heading + rng.normal(0, rng.uniform(0.3, 1.5), roots) + np.pi * rng.integers(2, size=roots)
    for calibre in (1.2, 1.0, 0.8):
        turning = rng.normal(0, 0.1 / radius**0.5, (len(angles), length)).cumsum(1) + angles[:, None]
        paths = tips[..., None] + np.stack([np.cos(turning), np.sin(turning)]).cumsum(2)
        lines[tuple(paths.astype(int) % TILE_PIXELS)] = calibre
        tips = np.repeat(paths[..., -1], 2, axis=1)
        angles = (turning[:, -1:] + rng.uniform(0.2, 0.8, (len(angles), 2)) * (-1, 1)).ravel()
    return lines


class Vessels:
    """One eye's vessels: a network, turned, shifted and sized to suit the choroid's thickness.

    `sparse` vessels are thinner, and may keep away from the sclera.
    """

    def __init__(self, rng: np.random.Generator, network: int, thickness_um: float, sparse: bool) -> None:
        self.sheets = vessel_network(network)
        self.size = (thickness_um / REFERENCE_THICKNESS_UM) ** 0.6 * rng.uniform(0.6 if sparse else 0.8, 1.2)
        self.turn = np.exp(1j * rng.uniform(0, 2 * np.pi)) / (self.size * PIXEL_UM)
        self.origin = complex(*rng.uniform(0, TILE_PIXELS, 2))
        self.dilation = rng.uniform(0.62 if sparse else 0.78, 1.05) * rng.uniform(0.85, 1.15, (len(SHEETS), 1))
        self.roundness = rng.uniform(0.35 if sparse else 0.6, 1.05)
        self.clearance_um = rng.uniform(2, 22)
        self.reach = rng.uniform(0.88, 1.0) if sparse else 1.0

    def wall_distance(self, x: np.ndarray, y: float, depth: np.ndarray, thickness: np.ndarray) -> np.ndarray:
        """Micrometres inside (positive) or outside the nearest lumen, at `depth` (column, row) under the membrane."""
        place = (x + 1j * y) * self.turn + self.origin
        where = np.stack([place.real, place.imag], axis=-1).astype(np.float32)[None]
        maps = np.stack(
            [cv2.remap(sheet, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)[0] for sheet in self.sheets]
        )
        radius = maps[..., 1] * self.size * self.dilation
        half_height = np.minimum(radius * self.roundness, 0.36 * thickness + 1)
        centre = np.minimum(maps[..., 2] * thickness, self.reach * thickness - half_height)
        centre = np.maximum(centre, half_height + self.clearance_um)
        sheets = np.stack([radius, maps[..., 0] * self.size, centre, radius / half_height], axis=1).astype(np.float32)
        inside = np.full(depth.shape, -np.inf, np.float32)
        for reach, aside, level, stretch in sheets[..., None]:
            np.maximum(inside, reach - np.sqrt(aside**2 + ((depth - level) * stretch) ** 2), out=inside)
        return inside
