"""Measurements of a fundus photograph."""

import math

import numpy as np

from vessel_monai.measure.doubts import fundus_doubts
from vessel_monai.measure.totals import tree_totals
from vessel_monai.measure.tree import trace_tree
from vessel_monai.measure.values import Result, known, mean, number, percentile, ratio, series
from vessel_monai.metrics.masks import bounding_box

# Box sides for the fractal dimension, as shares of the field's diameter, so that the camera's pixel count drops out.
BOX_SIDES = 2.0 ** -np.arange(3, 7.5, 0.5)
GRID_SHIFTS = ((0, 0), (0.25, 0.5), (0.5, 0.75), (0.75, 0.25))
HISTOGRAM_BINS = 24


def measure_fundus(
    image: np.ndarray,
    mask: np.ndarray,
    field: np.ndarray,
    spacing: tuple[float, ...] | None = None,
    is_colour: bool = True,
) -> Result:
    """Measure the vessels of an (X, Y) mask within `field`. `image` is the green channel, or a grey photograph."""
    # One colour is slow to read from among three, and it is read twice.
    image, mask, field_area = image.copy(order="K"), mask & field, int(np.count_nonzero(field))
    tree = trace_tree(mask, image)
    field_diameter = max(side.stop - side.start for side in bounding_box(field))
    micrometres = tree.diameters * 1000 * (tree.mm_per_pixel_across(spacing) if spacing else np.nan)
    counts, edges = np.histogram(known(tree.diameters), HISTOGRAM_BINS, (0, percentile(tree.diameters, 100) or 1))
    result = {
        "vessel_density": ratio(np.count_nonzero(mask), field_area),
        "field_of_view_area_px": field_area,
        "field_of_view_diameter_px": field_diameter,
        "mean_calibre_px": mean(tree.diameters),
        "median_calibre_px": percentile(tree.diameters, 50),
        "p95_calibre_px": percentile(tree.diameters, 95),
        "mean_calibre_um": mean(micrometres),
        "median_calibre_um": percentile(micrometres, 50),
        "p95_calibre_um": percentile(micrometres, 95),
        "fractal_dimension": number(fractal_dimension(tree.points, field_diameter)),
        **tree_totals(tree, spacing),
        "calibre_histogram": {"edges_px": series(edges, 2), "length_px": (counts * tree.pitch).tolist()},
    }
    return result | {"doubts": fundus_doubts(image, tree, result, is_colour)}


def fractal_dimension(points: np.ndarray, extent: float) -> float:
    """The box-counting dimension of a set of points. Each count is the mean over four placements of the grid."""
    if len(points) < 2:
        return math.nan
    across, down = np.ascontiguousarray((points - points.min(axis=0)).T, np.float32)

    def count(side: float, shift: tuple[float, float]) -> int:
        columns, rows = (across / side + shift[0]).astype(int), (down / side + shift[1]).astype(int)
        return int(np.count_nonzero(np.bincount(columns * (rows.max() + 1) + rows)))

    counts = [np.mean([count(side, shift) for shift in GRID_SHIFTS]) for side in (BOX_SIDES * extent).tolist()]
    return float(-np.polyfit(np.log(BOX_SIDES), np.log(counts), 1)[0])
