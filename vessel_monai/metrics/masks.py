"""Masks as boolean arrays, and their bounding boxes, so that a step's cost follows the mask and not the volume."""

from typing import Any

import numpy as np
import torch

from vessel_monai.errors import InputError


def as_array(values: Any) -> np.ndarray:
    """An array, or a tensor on any device, as an array. Nothing is copied that need not be."""
    if isinstance(values, torch.Tensor):
        values = values.detach().as_subclass(torch.Tensor).cpu()
        values = values.float() if values.dtype == torch.bfloat16 else values
    return np.asarray(values)


def as_mask(values: Any, role: str) -> np.ndarray:
    """True where `values` is above one half. `role` names it in an error."""
    array = as_array(values)
    if array.dtype == bool:
        return array
    if array.dtype.kind == "f":
        if np.isnan(array).any():
            raise InputError(f"the {role} holds NaN values")
        return array > 0.5
    if array.dtype == np.uint8 and array.max(initial=0) <= 1:
        return array.view(bool)
    return array > 0


def bounding_box(*masks: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds every non-zero element of the masks; a box of no size if there is none."""
    extents = [_extent(mask) for mask in masks]
    found = [extent for extent in extents if extent is not None]
    if not found:
        return (slice(0, 0),) * masks[0].ndim
    return tuple(slice(min(s.start for s in axis), max(s.stop for s in axis)) for axis in zip(*found, strict=True))


def _extent(mask: np.ndarray) -> list[slice] | None:
    # Folding the slowest axis first reads memory in order, and leaves little for the other axes.
    slowest = int(np.argmax(np.abs(mask.strides)))
    folded = np.asarray(mask.any(axis=slowest, keepdims=True))
    if not folded.any():
        return None
    box = [_occupied(folded, axis) for axis in range(mask.ndim)]
    box[slowest] = slice(None)
    box[slowest] = _occupied(mask[tuple(box)], slowest)
    return box


def _occupied(mask: np.ndarray, axis: int) -> slice:
    where = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
    return slice(int(where[0]), int(where[-1]) + 1)
