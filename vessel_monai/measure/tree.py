"""A 2D vessel tree: smooth centrelines with a diameter at every pixel along them."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from vessel_monai.errors import InputError
from vessel_monai.measure import graph
from vessel_monai.measure.gaps import bridges
from vessel_monai.measure.lumen import fit_lumen
from vessel_monai.measure.sampling import cross_sections, smooth_known, smooth_rows
from vessel_monai.shrinking import block_means

# Larger images, and those with wider vessels, are measured on block means; results are in the image's own pixels.
WORKING_SIDE = 1100
WORKING_RADIUS = 19
MOST_BRANCHES = 20_000
CENTRELINE_SMOOTHING = 2.5
VESSEL_GAP = 60


@dataclass
class Tree:
    """Arrays hold one row for each centreline point, about `pitch` pixels apart. Slices pick out runs of them.

    A branch runs between two junctions or ends. A vessel is a run of branches that continue each other.
    `diameters` is NaN at junctions, at ends and at the image's edge. `signal` is the image's attenuation at `pitch`.
    """

    pitch: int = 1
    signal: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    normals: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    diameters: np.ndarray = field(default_factory=lambda: np.empty(0))
    mask_widths: np.ndarray = field(default_factory=lambda: np.empty(0))
    from_image: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    in_gap: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    explained: np.ndarray = field(default_factory=lambda: np.empty(0))
    vessels: list[slice] = field(default_factory=list)
    branches: list[slice] = field(default_factory=list)
    junction_orders: list[int] = field(default_factory=list)

    def positions(self, run: slice, spacing: tuple[float, ...] = (1.0, 1.0)) -> np.ndarray:
        """The distance of each point from the start of the run."""
        steps = np.hypot(*(np.diff(self.points[run], axis=0) * spacing).T)
        return np.concatenate([[0], np.cumsum(steps)])

    def branch_sizes(self, spacing: tuple[float, ...] | None) -> tuple[np.ndarray, np.ndarray]:
        """Each branch's length, and its tortuosity: length over the distance between the ends, or NaN for a loop."""
        spacing = spacing or (1.0, 1.0)
        first, last = np.array([(run.start, run.stop - 1) for run in self.branches], int).reshape(-1, 2).T
        along, chords = self.positions(slice(None), spacing), self.points[last] - self.points[first]
        lengths, is_loop = along[last] - along[first], np.hypot(*chords.T) < 2 * self.pitch
        return lengths, lengths / np.where(is_loop, np.nan, np.hypot(*(chords * spacing).T))

    def mm_per_pixel_across(self, spacing: tuple[float, ...]) -> np.ndarray:
        """At each point, the factor from a diameter in pixels to one in millimetres, also for oblong pixels."""
        return 1 / np.hypot(*(self.normals / spacing).T)


def trace_tree(mask: np.ndarray, image: np.ndarray) -> Tree:
    """Centrelines and diameters of a boolean mask. The image, with dark vessels, refines the diameters."""
    pitch = math.ceil(max(mask.shape) / WORKING_SIDE)
    cover, solid, radius = _at_pitch(mask, pitch)
    if not solid.all() and radius.max() > WORKING_RADIUS and (typical := _widest_radius(radius)) > WORKING_RADIUS:
        pitch *= math.ceil(typical / WORKING_RADIUS)
        cover, solid, radius = _at_pitch(mask, pitch)
    if solid.all() or not solid.any():
        return Tree()
    signal = _attenuation(block_means(image, pitch))

    paths = graph.skeleton_paths(solid, radius)
    if len(paths) > MOST_BRANCHES:
        raise InputError(f"the mask has {len(paths):,} branches, and at most {MOST_BRANCHES:,} can be measured")
    paths = graph.merge_junctions(graph.join_paths(paths + bridges(paths, radius, signal)), radius)
    tree = Tree(
        pitch, signal, junction_orders=[len(here) for here in graph.paths_at_nodes(paths).values() if len(here) > 2]
    )
    plain = _lay_centrelines(tree, paths, radius)
    if tree.vessels:
        _measure_diameters(tree, plain, cover, radius)
        tree.points = (tree.points + 0.5) * pitch - 0.5
        tree.diameters *= pitch
    return tree


def _at_pitch(mask: np.ndarray, pitch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share of each block that is vessel, the tidied mask, and the distance from each pixel to its wall."""
    cover = block_means(mask, pitch)
    rough = cover >= 0.5
    solid = graph.tidy(rough)
    cover[solid & ~rough] = 1
    return cover, solid, cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def _widest_radius(radius: np.ndarray) -> float:
    """The radius of the widest vessels, passing over a single blob such as the aortic root."""
    crests = (radius >= cv2.dilate(radius, np.ones((3, 3), np.uint8)) - 0.5) & (radius > 0)
    return float(np.percentile(radius[crests], 90))


def _attenuation(image: np.ndarray) -> np.ndarray:
    """Minus the log of the brightness, in which a vessel adds to whatever lies behind it."""
    floor = min(float(image.min()), 0)
    return -np.log(image + (0.05 * (float(image.max()) - floor or 1) - floor))


def _lay_centrelines(tree: Tree, paths: list[graph.Path], radius: np.ndarray) -> np.ndarray:
    """Fill in the tree's points, normals and slices. Returns which points are clear of junctions and ends."""
    meeting = graph.paths_at_nodes(paths)
    curves, plain, count = [], [], 0
    for run in graph.whole_vessels(paths, radius):
        curve, joints = _smooth_curve([path.points for path in run])
        if len(curve) < 4:
            continue
        clear = np.ones(len(curve), bool)
        for joint, node in zip(joints, [run[0].start, *(path.end for path in run)], strict=True):
            reach = int(radius.flat[node] * (1.5 if len(meeting[node]) > 2 else 1) + 3)
            clear[max(joint - reach, 0) : joint + reach + 1] = False
        tree.vessels.append(slice(count, count + len(curve)))
        tree.branches += [slice(count + first, count + last + 1) for first, last in pairwise(joints) if last > first]
        curves.append(curve)
        plain.append(clear)
        count += len(curve)
    if curves:
        tree.points = np.concatenate(curves)
        tangents = smooth_rows(np.concatenate([np.gradient(curve, axis=0) for curve in curves]), 1.5)
        tangents[np.hypot(*tangents.T) < 1e-6] = (1, 0)
        tree.normals = tangents[:, ::-1] * (1, -1) / np.hypot(*tangents.T)[:, None]
    return np.concatenate(plain) if plain else np.empty(0, bool)


def _smooth_curve(pieces: list[np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """Pixel paths end to end as one smooth curve with even steps, and the index at which each piece starts and ends."""
    pixels = np.concatenate(pieces)
    # Point reflection keeps the ends where they are.
    margin = min(8, len(pixels) - 1)
    padded = np.concatenate(
        [2 * pixels[0] - pixels[margin:0:-1], pixels, 2 * pixels[-1] - pixels[-2 : -margin - 2 : -1]]
    )
    smooth = smooth_rows(padded, CENTRELINE_SMOOTHING)[margin:-margin]
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(smooth, axis=0).T))])
    even = np.linspace(0, along[-1], round(along[-1]) + 1)
    seams = np.cumsum([len(piece) for piece in pieces[:-1]], dtype=int)
    joints = np.searchsorted(even, (along[seams - 1] + along[seams]) / 2).clip(max=len(even) - 1).tolist()
    return np.column_stack([np.interp(even, along, axis) for axis in smooth.T]), [0, *joints, len(even) - 1]


def _measure_diameters(tree: Tree, plain: np.ndarray, cover: np.ndarray, radius: np.ndarray) -> None:
    reach = min(float(radius.max()), 2 * WORKING_RADIUS) + 9
    offsets = np.arange(0, reach, 0.5)
    (left, left_clear), (right, right_clear) = (
        _wall(cross_sections(cover, tree.points, side * tree.normals, offsets), offsets) for side in (-1, 1)
    )
    widths = left + right
    tree.in_gap = widths == 0
    # A ray that runs much further than the nearest wall is going along a side branch.
    nearest = radius[tuple(np.clip(tree.points.round().astype(int), 0, np.array(radius.shape) - 1).T)]
    widths[~plain | (widths > 2.4 * nearest + 3)] = np.nan
    shift = np.nan_to_num(smooth_known(np.where(widths > 0, (right - left) / 2, np.nan), 3.0))
    tree.points = tree.points + tree.normals * shift[:, None]
    widths = np.where(widths > 0, smooth_known(np.where(widths > 0, widths, np.nan), 1.0), widths)

    lengths = [vessel.stop - vessel.start for vessel in tree.vessels]
    stations = np.arange(len(widths)) + VESSEL_GAP * np.repeat(np.arange(len(lengths)), lengths)
    clearance = np.minimum(left_clear + shift, right_clear - shift)
    lumen = fit_lumen(tree.signal, tree.points, tree.normals, stations, widths, clearance)
    tree.from_image, tree.explained = ~np.isnan(lumen.diameters), lumen.explained
    tree.mask_widths = widths * tree.pitch
    # Where the image says nothing, the mask takes on the correction of its neighbours, so that no step appears.
    widths[tree.in_gap] = np.nan
    correction = np.nan_to_num(smooth_known(lumen.diameters - widths, 8.0))
    corrected = (widths + correction).clip(min=widths.clip(max=1))
    tree.diameters = np.where(tree.from_image, lumen.diameters, corrected)


def _wall(rays: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along each ray: where it leaves the mask (NaN if it leaves the image first), and where it next meets it."""
    inside = rays >= 0.5
    rows, out = np.arange(len(rays)), inside.argmin(axis=1)
    before, after = rays[rows, np.maximum(out - 1, 0)], rays[rows, out]
    wall = offsets[out] - (0.5 - after) / np.maximum(before - after, 1e-6) * offsets[1]
    wall = np.where(inside.all(axis=1), np.nan, np.where(out == 0, 0, wall))
    beyond = inside & (offsets > offsets[out, None] + 2)
    return wall, np.where(beyond.any(axis=1), offsets[beyond.argmax(axis=1)], np.inf)
