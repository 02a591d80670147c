"""Vessel diameters in a volume, as local thickness (Hildebrand and Rüegsegger, 1997)."""

import edt
import numpy as np
import torch
from scipy.spatial import KDTree

SAMPLES = 6_000
RADIUS_CLASSES = 40


def local_diameters(vessels: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """For an even sample of the vessel voxels, the diameter of the largest ball in the vessels that holds the voxel.

    Unlike a skeleton, this stays meaningful where vessels lie packed against each other, as they do in the choroid.
    In a single B-scan the balls are discs.
    """
    # OCT samples depth far more finely than it needs to for this.
    stride = max(1, int(spacing[0] / spacing[1] / 2))
    margins = [(0, 0), (1, 1), (0, 0)][: vessels.ndim]
    padded = np.pad(vessels[:, ::stride], margins)
    vessels = np.ascontiguousarray(padded)
    steps = np.array([spacing[0], spacing[1] * stride, *spacing[2:]])
    inside = np.flatnonzero(vessels)
    if not inside.size:
        return np.empty(0)
    # Single precision is ample once the steps are near 1.
    unit = steps.min()
    distance = edt.edt(
        vessels, anisotropy=tuple(steps / unit), black_border=False, parallel=torch.get_num_threads()
    ).ravel()

    # A largest ball has its centre on a crest of the distance map, along all axes but the vessel's own.
    own, crests = distance[inside], np.zeros(len(inside), np.uint8)
    for step in vessels.strides:
        crests += (own >= distance.take(inside - step, mode="clip")) & (
            own >= distance.take(inside + step, mode="clip")
        )
    centres = inside[crests >= vessels.ndim - 1]
    radii = distance[centres] * unit
    chosen = inside[np.random.default_rng(0).integers(len(inside), size=SAMPLES)]
    centre_points, points = (np.column_stack(np.unravel_index(i, vessels.shape)) * steps for i in (centres, chosen))

    found = distance[chosen] * unit
    edges = np.linspace(radii.min() * 0.999, radii.max(), RADIUS_CLASSES + 1)
    for low, high in zip(edges[-2::-1], edges[:0:-1], strict=True):
        members, waiting = np.flatnonzero((radii > low) & (radii <= high)), np.flatnonzero(found <= low)
        if members.size and waiting.size:
            tree = KDTree(centre_points[members], balanced_tree=False, compact_nodes=False)
            gaps, nearest = tree.query(points[waiting], distance_upper_bound=high)
            ball = radii[members[np.minimum(nearest, len(members) - 1)]]
            found[waiting] = np.where(gaps <= ball, ball, found[waiting])
    return 2 * found.astype(float)
