"""The 95th-percentile Hausdorff distance, as MONAI defines it."""

import math
from functools import lru_cache

import numpy as np

PERCENTILE = 0.95
NEAR_OFFSETS = 8000
# Look-ups per surface point after which a k-d tree is the cheaper way to finish.
LOOKUP_BUDGET = 200


def hd95(prediction: np.ndarray, label: np.ndarray, spacing: tuple[float, ...]) -> float:
    """The larger of the two directed percentiles between the surfaces of two boolean masks that are not empty."""
    offsets, distances = _nearest_offsets(spacing)
    # The margin lets a step be one addition to a flat index. Steps longer than the masks can hit nothing.
    useful = (np.abs(offsets) < prediction.shape).all(axis=1)
    offsets, distances = offsets[useful], distances[useful]
    margin = np.maximum(np.abs(offsets).max(axis=0), 1)
    first, second = (_surface(mask, margin) for mask in (prediction, label))
    steps = offsets @ np.array(first.strides)
    return max(
        _directed_percentile(source, target, steps, distances, spacing)
        for source, target in ((first, second), (second, first))
    )


def _surface(mask: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """The mask's elements that have a face on the background, padded by `margin`."""
    padded = np.ascontiguousarray(np.pad(mask, [(m, m) for m in margin]))
    flat, reach = padded.ravel(), max(padded.strides)
    centre = flat[reach:-reach]
    inside = centre.copy()
    for step in padded.strides:
        inside &= flat[reach - step : flat.size - reach - step]
        inside &= flat[reach + step : flat.size - reach + step]
    centre ^= inside
    return padded


@lru_cache(maxsize=8)
def _nearest_offsets(spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Every grid offset within a ball that holds some thousands of them, nearest first, and their lengths."""
    radius = min((NEAR_OFFSETS * math.prod(spacing)) ** (1 / len(spacing)) / 2, 32 * min(spacing))
    axes = [np.arange(-int(radius / step), int(radius / step) + 1) for step in spacing]
    offsets = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(spacing))
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    order = np.argsort(lengths, kind="stable")[: np.count_nonzero(lengths <= radius)]
    return offsets[order], lengths[order]


def _directed_percentile(
    source: np.ndarray, target: np.ndarray, steps: np.ndarray, distances: np.ndarray, spacing: tuple[float, ...]
) -> float:
    """Search outwards from all source points at once, and stop as soon as the percentile's rank is reached.

    Two segmentations of one image lie close together, so most points find the other surface within a few steps,
    and the far ones, which cost the most, never need an answer.
    """
    waiting = np.flatnonzero(source)
    total = waiting.size
    rank = PERCENTILE * (total - 1)
    needed, budget = math.ceil(rank) + 1, LOOKUP_BUDGET * total
    flat = target.ravel()
    values, counts = [], []
    levels, starts = np.unique(distances, return_index=True)
    for distance, ring in zip(levels, np.split(steps, starts[1:]), strict=True):
        hit = flat.take(waiting + ring[0])
        for step in ring[1:]:
            hit |= flat.take(waiting + step)
        budget -= waiting.size * ring.size
        values.append(distance)
        counts.append(int(np.count_nonzero(hit)))
        waiting = waiting[~hit]
        if total - waiting.size >= needed or budget < 0:
            break
    if total - waiting.size < needed:
        far, far_counts = np.unique(_tree_distances(waiting, target, spacing), return_counts=True)
        values.extend(far)
        counts.extend(far_counts)
    low, high = np.array(values)[np.searchsorted(np.cumsum(counts), [math.floor(rank), math.ceil(rank)], "right")]
    return float(low + (high - low) * (rank - math.floor(rank)))


def _tree_distances(points: np.ndarray, target: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    from scipy.spatial import KDTree

    sources, targets = (
        np.column_stack(np.unravel_index(index, target.shape)) * spacing for index in (points, np.flatnonzero(target))
    )
    return KDTree(targets, leafsize=32, balanced_tree=False).query(sources)[0]
