"""Opening every training file once, so that no fault waits until the middle of a run."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from monai.data import MetaTensor
from tqdm import tqdm

from vessel_monai.errors import InputError, explain
from vessel_monai.io import VesselLoadImaged, read_scan
from vessel_monai.io.labels import read_matching_label

logger = logging.getLogger(__name__)

MOST_FAULTS_NAMED = 20
MOST_VESSEL_SHARE = 0.75
"""Vessels cover far less of any scan, so a label that marks more has them black on white."""


class CheckedItems(list):
    """Items that need no second check when several stages share them."""

    unreadable = 0


def check_training_data(items: Sequence[Mapping[str, Any]], kind: str | None = None) -> CheckedItems:
    """The usable items, each with its `shape`. An unreadable image without a label is named and left out.

    With `kind`, a scan must also pass the checks that it would meet when segmented.

    Raises:
        InputError: naming each labelled item that cannot be used, since someone's work would be lost; or when no
            item is left.
    """
    if isinstance(items, CheckedItems):
        return items
    usable, masks = CheckedItems(), CheckedItems()
    faults: list[str] = []
    unreadable: list[str] = []
    marked = False
    for item in tqdm(items, desc="checking the training data", unit="image", delay=2, leave=False):
        try:
            image = _read(item, kind)
            marked |= bool(item.get("label")) and _check_label(item["label"], image) > 0
        except (InputError, OSError) as error:
            (faults if item.get("label") else unreadable).append(f"{_shown(item['image'])}: {explain(error)}")
            continue
        checked = {key: value for key, value in item.items() if value is not None} | {"shape": tuple(image.shape[1:])}
        (masks if not item.get("label") and _has_two_values(image) else usable).append(checked)
    refuse_faults(faults or ([] if usable or masks else unreadable))
    if not marked and any("label" in item for item in usable):
        raise InputError("every label is empty, so training would teach that there are no vessels")
    for fault in unreadable:
        logger.warning("Left out of training: %s", fault)
    if usable and masks:
        logger.warning(
            "Passed over %d black-and-white masks, such as %s. Labels count only in labels/ beside images/.",
            len(masks),
            _shown(masks[0]["image"]),
        )
    usable = usable or masks
    if not usable:
        raise InputError("there is no image to train on")
    usable.unreadable = len(unreadable)
    return usable


def refuse_faults(faults: Sequence[str]) -> None:
    if len(faults) == 1:
        raise InputError(faults[0])
    if faults:
        more = [f"and {len(faults) - MOST_FAULTS_NAMED} more"] if len(faults) > MOST_FAULTS_NAMED else []
        raise InputError("\n  ".join(["the training data needs correcting:", *faults[:MOST_FAULTS_NAMED], *more]))


def _shown(source: Any) -> Path:
    return Path(source[0]).parent if isinstance(source, tuple | list) else Path(source)


def _read(item: Mapping[str, Any], kind: str | None) -> MetaTensor:
    if not kind:
        return read_scan(item["image"])
    return VesselLoadImaged("image", kind)(cast(Mapping[Hashable, Any], item))["image"]


def _has_two_values(image: MetaTensor) -> bool:
    pixels = image.numpy()
    low, high = pixels.min(), pixels.max()
    frames = np.moveaxis(pixels, -1, 0) if pixels.ndim == 4 else [pixels]
    return all(((frame == low) | (frame == high)).all() for frame in frames)


def _check_label(source: Any, image: MetaTensor) -> float:
    """The share of the image that its label marks."""
    label = read_matching_label(source, image.shape[1:])
    if all(scan.meta["has_own_geometry"] and "spacing_mm" in scan.meta for scan in (image, label)):
        axes = [scan.affine.numpy()[:3, : image.ndim - 1] for scan in (image, label)]
        of_image, of_label = (axis / np.linalg.norm(axis, axis=0) for axis in axes)
        if not np.allclose(of_image, of_label, atol=0.05):
            raise InputError(f"its label {_shown(source)} has another orientation; save it in the image's geometry")
    share = np.count_nonzero(label.numpy()) / label.numel()
    if share > MOST_VESSEL_SHARE:
        raise InputError(f"its label {_shown(source)} marks {share:.0%} of it; vessels must be white on black")
    return share
