"""Opening every training file once, so that no fault waits until the middle of a run."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from vessel_monai.errors import InputError
from vessel_monai.io import read_label, read_scan

logger = logging.getLogger(__name__)

MOST_FAULTS_NAMED = 20


class CheckedItems(list):
    """Items that need no second check when several stages share them."""


def check_training_data(items: Sequence[Mapping[str, Any]]) -> CheckedItems:
    """The usable items, each with its `shape`. An unreadable image without a label is named and left out.

    Raises:
        InputError: naming each labelled item that cannot be used, since someone's work would be lost; or when no
            item is left.
    """
    if isinstance(items, CheckedItems):
        return items
    usable, faults = CheckedItems(), []
    for item in tqdm(items, desc="checking the training data", unit="image", delay=2):
        try:
            usable.append(_checked(item))
        except InputError as error:
            if item.get("label"):
                faults.append(str(error))
            else:
                logger.warning("Left out of training: %s", error)
    refuse_faults(faults)
    if not usable:
        raise InputError("there is no usable image to train on")
    return usable


def refuse_faults(faults: Sequence[str]) -> None:
    if faults:
        more = [f"and {len(faults) - MOST_FAULTS_NAMED} more"] if len(faults) > MOST_FAULTS_NAMED else []
        raise InputError("\n  ".join(["the training data needs correcting:", *faults[:MOST_FAULTS_NAMED], *more]))


def _checked(item: Mapping[str, Any]) -> dict[str, Any]:
    image = str(item["image"])
    shape = _shape(read_scan, image)
    if not item.get("label"):
        return {"image": image, "shape": shape}
    label = str(item["label"])
    label_shape = _shape(read_label, label)
    if label_shape != shape:
        sizes = ["×".join(map(str, sides)) for sides in (label_shape, shape)]
        raise InputError(f"{label} is {sizes[0]}, but its image {image} is {sizes[1]}")
    return {"image": image, "label": label, "shape": shape}


def _shape(read: Any, path: str) -> tuple[int, ...]:
    try:
        return tuple(read(Path(path)).shape[1:])
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
