"""The bands that the diffusion and the segmenter learn from: the user's scans, and simulated ones."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from torch import nn
from tqdm import tqdm

from mld_monai.band import MARGIN_UM, Band, BandGrid, mirrored
from mld_monai.geometry import Spacing
from mld_monai.intensity import LIMIT
from mld_monai.locating import as_volume, load_and_locate, name_of
from mld_monai.pseudo_labels import RECIPES, check_recipe
from mld_monai.region import Orientation
from mld_monai.simulate import image_eye, random_device
from mld_monai.simulate.fields import log_uniform, smooth_field
from mld_monai.training.region_samples import NETWORKS_AT_ONCE, training_eye
from vessel_monai.errors import InputError
from vessel_monai.io import read_label

logger = logging.getLogger(__name__)

SIMULATED_AT_ONCE = 96
LONE_BSCAN_SHARE = 0.25


@dataclass(frozen=True)
class Stack:
    """Consecutive B-scans of a band. `planes` is uint8 (3, B-scan, column, row): the image, region and label.

    The `usable` B-scans are those with a vessel. Every choroid has some, so any other was skipped by whoever made
    the label, or shows no choroid.
    """

    planes: np.ndarray
    usable: np.ndarray
    reach: int
    between_um: float
    exact: bool

    @classmethod
    def pack(cls, band: Band, label: np.ndarray, exact: bool) -> "Stack":
        parts = (band.image / (2 * LIMIT) + 0.5, band.region, label * band.region)
        planes = np.stack([(part * np.float32(255) + 0.5).astype(np.uint8) for part in parts])
        return cls(planes, np.flatnonzero(planes[2].any(axis=(1, 2))), band.reach, band.spacing.between, exact)

    def crop(self, rng: np.random.Generator, bscans: int, size: Sequence[int]) -> np.ndarray:
        """A random float32 part: `bscans` B-scans of `size`, the middle one usable. The band's edges are mirrors."""
        middle = self.usable[rng.integers(len(self.usable))]
        around = mirrored(middle + np.arange(bscans) - bscans // 2, self.planes.shape[1])
        spare = [side - wanted for side, wanted in zip(self.planes.shape[2:], size, strict=True)]
        column, row = (rng.integers(max(0, room) + 1) for room in spare)
        row *= rng.random() < 0.6
        part = self.planes[:, around, column : column + size[0], row : row + size[1]]
        if min(spare) < 0:
            part = np.pad(part, [(0, 0), (0, 0), *((0, max(0, -room)) for room in spare)], mode="symmetric")
        part = part.astype(np.float32)
        part /= 255
        part[0] = (part[0] - 0.5) * (2 * LIMIT)
        return part


class TrainingBands:
    """The bands of the training scans, each with its label or else a pseudo label.

    They are made once, before the first step that needs them, and kept in a nameless temporary file. So a scan without
    a retina is named early, memory doesn't grow with the data, and nothing is left behind when a run is killed.

    Args:
        region: the region network.
        grid: of the bands.
        recipe: for pseudo labels, "flattened" or "published".
    """

    def __init__(self, region: nn.Module, grid: BandGrid, recipe: str = "flattened") -> None:
        self.region, self.grid, self.recipe = region, grid, check_recipe(recipe)
        self.entries: list[tuple[int, tuple[int, ...], Stack]] = []
        self.labelled: list[int] = []

    def prepare(self, items: Sequence[Mapping[str, Any]]) -> None:
        if self.entries:
            return
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.region.eval()
        for item in tqdm(items, desc="finding the choroid", unit="scan", delay=2):
            try:
                self._keep(self._make(item))
            except InputError as error:
                if "label" in item:
                    raise InputError(f"{name_of(item)}: {error}") from None
                logger.warning("Left out of training: %s: %s", name_of(item), error)
        if not self.entries:
            raise InputError("none of the training scans shows a choroid")
        self._file.flush()
        self.labelled = [index for index, (_, _, stack) in enumerate(self.entries) if stack.exact]

    def draw(self, rng: np.random.Generator, labelled: bool = False) -> Stack:
        """A random scan. Volumes are likelier than lone B-scans, but not in proportion to their size."""
        choices = self.labelled if labelled else range(len(self.entries))
        weights = np.sqrt([len(self.entries[index][2].usable) for index in choices])
        offset, shape, stack = self.entries[rng.choice(choices, p=weights / weights.sum())]
        return replace(stack, planes=np.asarray(np.memmap(self._file, np.uint8, "r", offset, shape)))

    def _make(self, item: Mapping[str, Any]) -> Stack:
        scan, _ = load_and_locate(self.region, item)
        band = Band(scan.bscans, scan.surfaces, scan.spacing, self.grid)
        if "label" in item:
            label = band.take(scan.orientation.upright(as_volume(read_label(item["label"]))))
        else:
            label = RECIPES[self.recipe](band)
        stack = Stack.pack(band, label, exact="label" in item)
        if not stack.usable.size:
            raise InputError("no vessel is marked within its choroid")
        # The loss counts within the region, which these B-scans lose.
        stack.planes[1, np.setdiff1d(np.arange(len(label)), stack.usable)] = 0
        return stack

    def _keep(self, stack: Stack) -> None:
        self.entries.append((self._file.tell(), stack.planes.shape, replace(stack, planes=np.empty(0))))
        self._file.write(np.ascontiguousarray(stack.planes).data)


@lru_cache(maxsize=2 * SIMULATED_AT_ONCE)
def simulated_stack(seed: int, number: int, grid: BandGrid, columns: int) -> Stack:
    """Stack `number` of a stream: a new eye under a new device, with borders as inexact as the region network's."""
    rng = np.random.default_rng([seed, number, 4])
    # A vessel network costs as much as several stacks, so the first stacks share a few.
    networks = min(NETWORKS_AT_ONCE, 2 + number // 12)
    eye, device = training_eye(seed, number, rng, networks), random_device(rng)
    across, down = log_uniform(rng, 10, 26), log_uniform(rng, 3.2, 7.5)
    spacing = Spacing(across, down, np.inf if rng.random() < LONE_BSCAN_SHARE else log_uniform(rng, 13, 62))
    reach = grid.reach(spacing.between)
    # Sampling more finely than this would be slow, and averages speckle much as more looks do.
    device = replace(device, looks=device.looks * log_uniform(rng, 1, 2.5), motion_um=min(device.motion_um, 3))
    above, depth = (400, 1200) if grid.whole_bscans else (MARGIN_UM + 20, max(1.35 * eye.thickness_um + 40, 400))
    shape = (round(columns * grid.across_um / across), round((above + depth) / down), 2 * reach + 1 if reach else 1)
    spacing_mm = (across / 1000, down / 1000, spacing.between / 1000 if reach else 0)
    centre = (rng.uniform(-2200, 2200), rng.normal(0, 1500))
    scan = image_eye(rng, eye, device, shape, spacing_mm, centre, above, levelled=1.0)
    surfaces = scan.surfaces
    drift = smooth_field(rng, (2, shape[0]), (1, 900 / across)) + rng.normal(size=(2, 1))
    surfaces.upper = surfaces.upper + (3.0 / down * drift[0]).astype(np.float32)
    surfaces.lower = surfaces.lower + (0.04 * eye.thickness_um / down * drift[1]).astype(np.float32)
    band = Band(Orientation().upright(scan.image), surfaces, spacing, grid)
    stack = Stack.pack(band, band.take(Orientation().upright(scan.vessels)), exact=True)
    return replace(stack, usable=np.arange(shape[2] // 4, shape[2] - shape[2] // 4))
