"""Projection of round tubes onto a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Thinner discs would fall between the rows of pixels, so they are drawn at this radius and fainter.
_THINNEST_DRAWN = 0.9


@dataclass(frozen=True)
class Tubes:
    """Centreline samples, one pixel of length apart in space, as flat arrays of equal length.

    Attributes:
        position: first image axis + 1j × second image axis, in pixels.
        radius: in pixels.
        density: how much of the sample is filled with dye, 1 being full.
    """

    position: np.ndarray
    radius: np.ndarray
    density: np.ndarray

    @staticmethod
    def join(parts: Sequence["Tubes"]) -> "Tubes":
        columns = zip(*((part.position, part.radius, part.density) for part in parts), strict=True)
        return Tubes(*map(np.concatenate, columns))

    def __getitem__(self, chosen: np.ndarray) -> "Tubes":
        return Tubes(self.position[chosen], self.radius[chosen], self.density[chosen])

    def moved(self, offset: complex) -> "Tubes":
        return replace(self, position=self.position + offset)


def path_length(tubes: Tubes, shape: tuple[int, int]) -> np.ndarray:
    """The length of dye, in pixels, that a ray meets at each pixel.

    Sweeping a disc along a line adds up to the chord 2√(r² − d²), so crossings and foreshortened parts darken by
    themselves. Each disc is stored as the two ends of each of its rows, and one running sum fills them all.
    """
    height, width = shape
    centre = complex(height, width) / 2
    away = tubes.position - centre
    tubes = tubes[(abs(away.real) < centre.real + tubes.radius + 1) & (abs(away.imag) < centre.imag + tubes.radius + 1)]
    radius = np.maximum(tubes.radius, _THINNEST_DRAWN)
    density = tubes.density * (tubes.radius / radius) ** 2

    first_row = np.ceil(tubes.position.real - radius).clip(0, height).astype(int)
    row_counts = np.floor(tubes.position.real + radius + 1).clip(0, height).astype(int) - first_row
    disc = np.repeat(np.arange(len(radius)), row_counts)
    row = np.arange(len(disc)) + (first_row - np.cumsum(row_counts) + row_counts)[disc]
    half_chord = np.sqrt(np.maximum(radius[disc] ** 2 - (row - tubes.position.real[disc]) ** 2, 0))

    ends = (tubes.position.imag[disc] + 0.5 + np.stack([-half_chord, half_chord])).clip(0, width)
    column = ends.astype(int)
    steps = np.stack([density[disc], -density[disc]])
    late = steps * (ends - column)
    index = (row * (width + 2) + column).ravel()
    changes = np.bincount(
        np.concatenate([index, index + 1]), np.concatenate([(steps - late).ravel(), late.ravel()]), height * (width + 2)
    )
    return changes.reshape(height, width + 2).cumsum(axis=1)[:, :width].astype(np.float32)


def footprint(tubes: Tubes, shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres the tubes cover, as 0 and 1."""
    solid = replace(tubes, density=1 / np.sqrt(tubes.radius))
    # A pixel whose centre lies on the wall is half covered, and sees a mean chord of about this many √r.
    return (path_length(solid, shape) > 0.45).astype(np.float32)
