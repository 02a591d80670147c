"""`vessel_monai.segment`: the command's job, in memory."""

import json
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor

from vessel_monai.bundles import bundle_for
from vessel_monai.errors import InputError, check_exists, root_cause
from vessel_monai.inference.pipeline import Pipeline
from vessel_monai.inference.predictors import weights_path
from vessel_monai.io.case_table import parse_eye_side
from vessel_monai.io.inputs import gather_scans
from vessel_monai.io.reading import Source
from vessel_monai.io.results import plain
from vessel_monai.io.spacing import given_spacing
from vessel_monai.metrics.masks import as_mask

_building = threading.Lock()


@dataclass(frozen=True)
class Segmentation:
    """Masks are uint8, 0 and 1: ([frame,] row, column) arrays, or (1, column, row[, frame]) for a MetaTensor input."""

    mask: Any
    region: Any | None  # the choroid layer
    measurements: dict[str, Any]  # the content of name.json
    maps: dict[str, np.ndarray]  # a choroid volume's en-face maps, (B-scan, column)


def segment(
    kind: str,
    image: Source,
    *,
    spacing: str | Sequence[float] | None = None,
    eye_side: str | None = None,
    fovea: Sequence[int] | None = None,
    key_frame: int | None = None,
    region: Source | None = None,
    bundle: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    **settings: Any,
) -> Segmentation:
    """Segment and measure one image, cine or volume. The weights are loaded on first use, and again if they change.

    Args:
        kind: angio, fundus or choroid.
        image: a file, a folder that is one series, a list of a series' files, an array or tensor of
            ([frame,] row, column[, RGB]), or a MetaTensor in MONAI's order.
        spacing: across, down and between slices, in mm. It wins over the header.
        eye_side: left or right.
        fovea: its column and, in a volume, its B-scan.
        key_frame: the frame of a cine to measure.
        region: your own mask of the choroid layer, in any form that `image` may have.
        bundle: a bundle's folder, in place of the shipped one.
        device: by default a GPU if there is one.
        settings: further settings of the bundle's inference.json.

    Raises:
        InputError: with the cause, if the input or an argument is refused.
    """
    facts = {
        "spacing_mm": None if spacing is None else given_spacing(spacing, kind),
        "eye_side": eye_side and parse_eye_side(eye_side),
        "fovea": None if fovea is None else tuple(np.atleast_1d(fovea).tolist()),
        "key_frame": key_frame,
        "region": region,
    }
    request = _request(image, kind) | {fact: value for fact, value in facts.items() if value is not None}
    root = bundle_for(kind, bundle).resolve()
    files = (weights_path(root), root / "configs/inference.json")
    check_exists(files)
    stamps = tuple((status.st_ino, status.st_mtime_ns) for status in map(os.stat, files))
    with _building:
        pipeline = _pipeline(root, stamps, json.dumps({"device": device and str(device), **settings}, sort_keys=True))
    try:
        data = pipeline(request)
    except RuntimeError as error:
        cause = root_cause(error)
        raise cause from cause.__cause__
    return Segmentation(
        _in_callers_form(data["pred"], image, data["image"]),
        _in_callers_form(data["region"], image, data["image"]) if "region" in data else None,
        plain(data["result"]),
        {name: values.T for name, values in data.get("maps", {}).items()},
    )


@lru_cache(maxsize=8)
def _pipeline(root: Path, stamps: tuple, settings: str) -> Pipeline:
    return Pipeline(root, **json.loads(settings))


def _request(image: Source, kind: str) -> dict[str, Any]:
    if not isinstance(image, (str, os.PathLike)):
        return {"image": image}
    check_exists([image])
    if not os.path.isdir(image):
        return {"image": image}
    scan, *others = gather_scans([Path(image)], kind, "auto", lambda note: None)
    if others:
        raise InputError(f"{image} holds {1 + len(others)} scans; give one file, or a list of one series' files")
    return {"image": scan.files, "guessed_stack": scan.guessed}


def _in_callers_form(mask: Any, given: Source, loaded: MetaTensor) -> Any:
    values = as_mask(mask, "mask").view(np.uint8).reshape(loaded.shape[1:])
    if isinstance(given, MetaTensor):
        # A singleton third axis, which the reader drops, comes back.
        shape = given.shape[1:] if given.ndim == 4 else values.shape
        return MetaTensor(torch.from_numpy(values).reshape(1, *shape), affine=given.affine.clone())
    return np.ascontiguousarray(values.T)
