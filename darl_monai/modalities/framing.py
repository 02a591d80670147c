"""Between a scan's own pixels and those that the network sees."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from monai.data import MetaTensor
from torch.nn import functional as F

from darl_monai.modalities.still_lines import StillLines
from vessel_monai.errors import InputError

SHORTEST_SIDE = 16
# A large picture in floating point would not fit the cache.
_ROWS_AT_ONCE = 512


def as_pictures(scan: torch.Tensor) -> torch.Tensor:
    """(channel, column, row[, frame]) as (frame, channel, row, column), which is the reader's order in memory."""
    plain = scan.as_tensor() if isinstance(scan, MetaTensor) else scan
    return (plain if plain.ndim == 4 else plain[..., None]).permute(3, 0, 2, 1)


@dataclass(frozen=True)
class Framing:
    """The part of a scan that holds anatomy, and how it is shown to the network.

    Attributes:
        rows, columns: the part.
        zoom: working pixels for each pixel of the scan.
        black: the grey value that counts as no light.
        field: where in the part vessels can be, if not everywhere.
        still_lines: what to take out of each working frame, since it is known to be no vessel.
    """

    rows: slice
    columns: slice
    zoom: float
    black: float
    field: np.ndarray | None = None
    still_lines: StillLines | None = None

    def __post_init__(self) -> None:
        if min(self.shape) < SHORTEST_SIDE:
            raise InputError(
                f"the picture's content is {self.shape[1]}×{self.shape[0]} pixels; "
                f"vessels need at least {SHORTEST_SIDE} each way"
            )

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def working_shape(self) -> tuple[int, int]:
        rows, columns = (max(SHORTEST_SIDE, round(side * self.zoom)) for side in self.shape)
        return rows, columns

    def to_working(self, pictures: torch.Tensor) -> torch.Tensor:
        strips = pictures[:, :, self.rows, self.columns].split(_ROWS_AT_ONCE, dim=2)
        narrowed = [resize(strip.float(), (strip.shape[2], self.working_shape[1])) for strip in strips]
        return resize(torch.cat(narrowed, dim=2), self.working_shape)

    def from_working(self, picture: np.ndarray) -> np.ndarray:
        if self.zoom > 1:
            return resize(torch.from_numpy(picture)[None, None], self.shape)[0, 0].numpy()
        # Several times as fast as torch, which is needed only to smooth.
        return cv2.resize(picture, self.shape[::-1])


def resize(pictures: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    if pictures.shape[2:] == shape:
        return pictures
    return F.interpolate(pictures, shape, mode="bilinear", antialias=math.prod(shape) < pictures.shape[2:].numel())


def shift(pictures: torch.Tensor, rows: float, columns: float) -> torch.Tensor:
    """Moved by any fraction of a pixel, with the edge going on."""
    for axis, distance in ((2, rows), (3, columns)):
        if distance:
            whole, side = math.floor(distance), pictures.shape[axis]
            source = torch.arange(side, device=pictures.device) - whole
            near, far = (pictures.index_select(axis, at.clamp(0, side - 1)) for at in (source, source - 1))
            pictures = torch.lerp(near, far, distance - whole)
    return pictures


def black_level(pictures: torch.Tensor) -> float:
    """Zero, unless the values are negative or lie far above it, as after standardising or with a stored offset."""
    # Torch is slow to reduce a crop or one colour in place, and a copy of a whole cine would be large.
    extremes = torch.stack([value for picture in pictures for value in picture.contiguous().aminmax()])
    darkest, brightest = (float(value) for value in extremes.aminmax())
    return min(darkest, max(0.0, darkest - 2 * (brightest - darkest)))


def span(present: torch.Tensor) -> slice:
    """From the first true entry to the last; everything if there is none."""
    at = present.nonzero()
    return slice(int(at[0]), int(at[-1]) + 1) if len(at) else slice(0, len(present))
