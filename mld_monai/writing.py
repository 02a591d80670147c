"""Workflows that write images with their labels: simulated samples, and pairs that the diffusion generates."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import torch
from torch import nn

from mld_monai.band import Band, BandGrid
from mld_monai.diffusion import LabelToImage
from mld_monai.generating import repaint
from mld_monai.locating import load_and_locate, name_of
from mld_monai.pseudo_labels import RECIPES, check_recipe, round_label
from mld_monai.region import Orientation
from mld_monai.simulate import simulate_scan
from vessel_monai.errors import InputError, UsageError
from vessel_monai.io import strip_extension
from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.raster import plain_affine
from vessel_monai.settings import switch
from vessel_monai.training.publishing import weights_file
from vessel_monai.weights import load_weights

logger = logging.getLogger(__name__)

SAMPLE_SPACING_MM = (0.025, 0.0045, 0.06)
"""With the default shape, a macular cube of 6 × 6 mm, which holds the ETDRS grid."""


def write_case(folder: Path, name: str, spacing_mm: Sequence[float] | None, **volumes: np.ndarray) -> None:
    """Write each (column, row, B-scan) array to `folder/<its keyword>/<name>.nii.gz`."""
    for kind, volume in volumes.items():
        affine = plain_affine(tuple(spacing_mm) if spacing_mm else None)
        image = nibabel.Nifti1Image(volume.view(np.uint8) if volume.dtype == bool else volume, affine)
        image.header.set_xyzt_units("mm" if spacing_mm else "unknown")
        with atomic_path(folder / kind / f"{name}.nii.gz") as temporary:
            image.to_filename(temporary)


def write_samples(
    output_dir: str | Path, count: int = 1, seed: int = 0, shape: Sequence[int] = (240, 280, 100)
) -> None:
    """Write simulated volumes, with their true vessels and choroid, to images/, labels/ and regions/."""
    for index in range(count):
        columns, rows, bscans = shape
        scan = simulate_scan(seed + index, (columns, rows, bscans), SAMPLE_SPACING_MM, "swept_source", 270)
        volumes = {"images": scan.image, "labels": scan.vessels, "regions": scan.region}
        write_case(Path(str(output_dir)), f"simulated_eye_{index + 1}", scan.spacing_mm, **volumes)


def write_generated_pairs(
    bundle_root: str | Path,
    data: Sequence[Mapping[str, Any]],
    output_dir: str | Path,
    region: nn.Module,
    diffusion: LabelToImage,
    grid: BandGrid,
    recipe: str = "flattened",
    rounded: bool = True,
    seed: int = 0,
    bscans: int | None = None,
    device: torch.device | str = "cpu",
) -> None:
    """For each scan, write its pseudo label, and a copy whose choroid is generated from that label.

    Args:
        bundle_root: the bundle with the weights.
        data: the scans, from `find_training_data`.
        output_dir: a new or empty folder, for images/, labels/ and regions/.
        region: the region network.
        diffusion: paints the choroid.
        grid: the grid that it was trained on.
        recipe: for the pseudo labels.
        rounded: smooth each label, and vary its vessels' width, as training does.
        seed: of that variation, and of the diffusion's noise.
        bscans: how many B-scans to take from the middle of each volume; by default all.
        device: where the networks run.
    """
    folder, label_band = Path(str(output_dir)), RECIPES[check_recipe(recipe)]
    rounded = switch("rounded_labels", rounded)
    if any(folder.glob("*/*")):
        raise UsageError(f"{folder} already holds files; give a new or empty folder")
    if bscans is not None and not (isinstance(bscans, int) and bscans > 0):
        raise UsageError(f"bscans is {bscans!r}; it must be a whole number above 0")
    for name, network in {"region": region, "f_u": diffusion.unlabelled, "f_l": diffusion.labelled}.items():
        load_weights(network, Path(bundle_root, weights_file(name))).to(device).eval()
    torch.manual_seed(seed)
    written, rng = 0, np.random.default_rng(seed)
    for item in data:
        try:
            scan, meta = load_and_locate(region, item, bscans)
        except InputError as error:
            logger.warning("Left out: %s: %s", name_of(item), error)
            continue
        band = Band(scan.bscans, scan.surfaces, scan.spacing, grid)
        label = round_label(label_band(band), band.spacing, rng) * band.region if rounded else label_band(band)
        inside, vessels = np.zeros((2, *scan.bscans.shape), bool)
        scan.paint_region(inside)
        band.put_back(label - 0.5, inside, vessels)
        stacks = {"images": repaint(diffusion, scan.bscans, band, label), "labels": vessels, "regions": inside}
        written += 1
        # The number keeps scans of one name apart.
        name = f"{written:04d}_{strip_extension(name_of(item).name)}"
        steps = [step for step in scan.facts["working_spacing_mm"] if step] if "spacing_mm" in meta else None
        write_case(folder, name, steps, **{kind: Orientation().stored(stack) for kind, stack in stacks.items()})
    if not written:
        raise InputError("none of the scans shows a choroid")
