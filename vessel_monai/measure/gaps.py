"""Bridges over short breaks in a mask. The tightest narrowings are so faint that a segmenter often breaks there."""

import numpy as np
from scipy.spatial import KDTree

from vessel_monai.measure.graph import Path, heading, paths_at_nodes
from vessel_monai.measure.sampling import cross_sections

LONGEST_GAP = 60
GAP_IN_DIAMETERS = 3.5
FACING = np.cos(np.radians(40))
# The ridge under a bridge must stand this many standard errors above its flanks.
EVIDENCE = 3.0


def bridges(paths: list[Path], radius: np.ndarray, signal: np.ndarray) -> list[Path]:
    """Paths between loose ends that face each other, where the image shows a vessel running from one to the other."""
    ends = [here[0].leaving(node) for node, here in paths_at_nodes(paths).items() if len(here) == 1]
    ends = [end for end in ends if len(end.points) >= 10]
    if len(ends) < 2:
        return []
    tips = np.array([end.points[0] for end in ends])
    outwards = np.array([-heading(end, 2, 12) for end in ends])
    diameters = np.array([2 * radius[tuple(end.points[:30].astype(int).T)].max() for end in ends])
    first, second = KDTree(tips).query_pairs(LONGEST_GAP, output_type="ndarray").T
    gaps = tips[second] - tips[first]
    lengths = np.hypot(*gaps.T)
    facing = np.minimum((outwards[first] * gaps).sum(1), -(outwards[second] * gaps).sum(1)) > FACING * lengths
    close = lengths < GAP_IN_DIAMETERS * np.minimum(diameters[first], diameters[second])

    used: set[int] = set()
    found = []
    for length, i, j in sorted(zip(*(values[facing & close] for values in (lengths, first, second)), strict=True)):
        if used.isdisjoint((i, j)):
            points = _on_ridge(_curve(tips[i], outwards[i], tips[j], outwards[j], length), signal)
            if points is not None:
                used |= {i, j}
                found.append(Path(ends[i].start, ends[j].start, points))
    return found


def _curve(start: np.ndarray, leaving: np.ndarray, end: np.ndarray, entering: np.ndarray, length: float) -> np.ndarray:
    """A cubic Bézier curve that keeps the direction of both ends."""
    t = np.linspace(0, 1, int(length) + 3)
    weights = np.column_stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return weights @ np.array([start, start + leaving * length / 3, end + entering * length / 3, end])


def _on_ridge(points: np.ndarray, signal: np.ndarray) -> np.ndarray | None:
    """The curve, bowed sideways onto the strongest ridge beneath its middle; None if there is no ridge."""
    tangents = np.gradient(points, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-6)[:, None]
    sections = cross_sections(signal, points, normals, np.arange(-8.0, 9.0))
    middle = sections[len(points) // 4 : len(points) - len(points) // 4]
    if np.isnan(middle).any():
        return None
    ridges = middle[:, 5:-5] - (middle[:, :-10] + middle[:, 10:]) / 2
    best = int(ridges.mean(axis=0).argmax())
    if ridges[:, best].mean() * np.sqrt(len(middle)) <= EVIDENCE * max(float(ridges[:, best].std()), 1e-4):
        return None
    return points + normals * (best - 3) * np.sin(np.linspace(0, np.pi, len(points)))[:, None] ** 2
