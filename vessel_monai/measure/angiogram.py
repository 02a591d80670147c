"""Measurements of an X-ray angiogram or cine."""

from dataclasses import replace

import numpy as np

from vessel_monai.errors import InputError
from vessel_monai.measure.doubts import angiogram_doubts
from vessel_monai.measure.filling import LEAST_FILLED, filling_curve, fullest_frame, never_rises
from vessel_monai.measure.stenoses import Stenosis, find_stenoses
from vessel_monai.measure.totals import tree_totals
from vessel_monai.measure.tree import Tree, trace_tree
from vessel_monai.measure.values import Result, mean, number, percentile, series

# Every second centreline point is stored: the profile is smooth on that scale.
PROFILE_STRIDE = 2


def measure_angiogram(
    image: np.ndarray,
    mask: np.ndarray,
    spacing: tuple[float, ...] | None = None,
    key_frame: int | None = None,
    colourfulness: float = 0.0,
) -> Result:
    """Measure an (X, Y) frame, or an (X, Y, F) cine on its key frame. `spacing` is millimetres across and down."""
    frames = mask.shape[2] if mask.ndim == 3 else 1
    if key_frame is not None and not 0 <= key_frame < frames:
        raise InputError(f"key frame {key_frame} does not exist: frames count from 0, and there are {frames}")
    image, mask = (array.reshape(*mask.shape[:2], frames) for array in (image, mask))
    curve = filling_curve(mask)
    if frames == 1:
        has_contrast = bool(curve[0] >= LEAST_FILLED)
        result: Result = {"key_frame": None, "key_frame_source": None, "filling_curve": None}
        key_frame = 0
    else:
        fullest = fullest_frame(curve)
        has_contrast = fullest is not None
        source = "given" if key_frame is not None else "automatic" if has_contrast else None
        key_frame = fullest if key_frame is None else key_frame
        result = {"key_frame": key_frame, "key_frame_source": source, "filling_curve": series(curve, 5)}

    frame = frames // 2 if key_frame is None else key_frame
    tree = Tree() if key_frame is None else trace_tree(mask[..., frame], image[..., frame])
    unfamiliar = angiogram_doubts(image[..., frame], curve[frame], tree, colourfulness)
    measured = _measure_frame(tree, curve[frame], spacing, is_familiar=not unfamiliar)
    doubts = []
    if key_frame is None:
        measured = dict.fromkeys(measured) | {"stenoses": [], "branches": []}
        doubts = ["no contrast: vessels never fill in this run"]
    elif curve[frame] < LEAST_FILLED:
        doubts = ["no contrast: almost no vessel is seen in this frame"]
    elif never_rises(curve):
        doubts = ["the filling never rises: either there is no contrast, or the run starts with full vessels"]
    return {"has_contrast": has_contrast, **result, **measured, "doubts": doubts + unfamiliar}


def _measure_frame(tree: Tree, fraction: float, spacing: tuple[float, ...] | None, is_familiar: bool) -> Result:
    across = tree.mm_per_pixel_across(spacing) if spacing else np.full(len(tree.points), np.nan)
    found = find_stenoses(tree)
    if not is_familiar:
        found = [replace(each, caution=each.caution or "the image is unlike the training data") for each in found]
    stenoses = [_describe_stenosis(tree, stenosis, across, spacing) for stenosis in found]
    return {
        "vessel_fraction": number(fraction),
        **tree_totals(tree, spacing),
        "mean_diameter_px": mean(tree.diameters),
        "mean_diameter_mm": mean(tree.diameters * across),
        "stenosis_count": len(stenoses),
        "max_stenosis_percent": max((s["percent_diameter"] for s in stenoses), default=None),
        "max_reliable_stenosis_percent": max((s["percent_diameter"] for s in stenoses if s["reliable"]), default=None),
        "stenoses": stenoses,
        "branches": [
            _describe_branch(tree, branch, tortuosity, across, spacing)
            for branch, tortuosity in zip(tree.branches, tree.branch_sizes(spacing)[1], strict=True)
        ],
    }


def _describe_stenosis(tree: Tree, stenosis: Stenosis, across: np.ndarray, spacing: tuple[float, ...] | None) -> Result:
    point = stenosis.point
    column, row = np.maximum(tree.points[point], 0)
    along = float(np.hypot(*tree.normals[point, ::-1] * spacing)) if spacing else None
    branch = next(index for index, run in enumerate(tree.branches) if run.start <= point < run.stop)
    return {
        "percent_diameter": round(stenosis.percent, 1),
        "row": round(row),
        "column": round(column),
        "minimal_diameter_px": number(stenosis.minimal),
        "reference_diameter_px": number(stenosis.reference),
        "length_px": number(stenosis.length),
        "minimal_diameter_mm": number(stenosis.minimal * across[point]),
        "reference_diameter_mm": number(stenosis.reference * across[point]),
        "length_mm": number(stenosis.length, along),
        "reliable": stenosis.caution is None,
        "caution": stenosis.caution,
        "in_mask_gap": bool(tree.in_gap[point]),
        "branch": branch,
        "position_px": number(tree.positions(slice(tree.branches[branch].start, point + 1))[-1]),
    }


def _describe_branch(
    tree: Tree, branch: slice, tortuosity: float, across: np.ndarray, spacing: tuple[float, ...] | None
) -> Result:
    diameters, positions = tree.diameters[branch], tree.positions(branch)
    millimetres = diameters * across[branch]
    kept = np.unique([*range(0, len(positions), PROFILE_STRIDE), len(positions) - 1])
    return {
        "length_px": number(positions[-1]),
        "length_mm": number(tree.positions(branch, spacing)[-1]) if spacing else None,
        "tortuosity": number(tortuosity),
        "mean_diameter_px": mean(diameters),
        "mean_diameter_mm": mean(millimetres),
        "min_diameter_px": percentile(diameters, 0),
        "max_diameter_px": percentile(diameters, 100),
        "profile": {
            "row": series(tree.points[branch][kept, 1], 1),
            "column": series(tree.points[branch][kept, 0], 1),
            "position_px": series(positions[kept], 1),
            "diameter_px": series(diameters[kept], 2),
            "position_mm": series(tree.positions(branch, spacing)[kept], 3) if spacing else None,
            "diameter_mm": series(millimetres[kept], 3) if spacing else None,
        },
    }
