"""Measurements of the choroid in an OCT volume or B-scan."""

import numpy as np
from scipy.ndimage import gaussian_filter

from vessel_monai.errors import InputError
from vessel_monai.measure import etdrs
from vessel_monai.measure.calibre3d import local_diameters
from vessel_monai.measure.doubts import choroid_doubts
from vessel_monai.measure.fovea import USUAL_SCAN_MM, find_fovea
from vessel_monai.measure.values import Result, mean, number, percentile, ratio, series
from vessel_monai.metrics.masks import bounding_box

SUBFOVEAL_RADIUS_MM = 0.05
MACULA_RADIUS_MM = 3.0
# A sector with choroid over less of its area than this has no value: it would not compare with other eyes'.
LEAST_COVERAGE = 0.8
VASCULARITY_MM = 0.15
HISTOGRAM_BINS = 20


def measure_choroid(
    image: np.ndarray,
    vessels: np.ndarray,
    region: np.ndarray,
    spacing: tuple[float, ...] | None = None,
    fovea: tuple[float, ...] | None = None,
    eye_side: str | None = None,
    scan_pattern: str | None = None,
) -> tuple[Result, dict[str, np.ndarray]]:
    """The measurements of an (X, Y) or (X, Y, F) scan and, for a volume, its (X, F) en-face maps.

    `spacing` is millimetres across, down and between B-scans. `fovea` is a column, then for a volume a B-scan.
    `scan_pattern` is "circle" or "radial" where the B-scans are not parallel lines.
    """
    image, vessels, region = (array.reshape(*region.shape[:2], -1) for array in (image, vessels, region))
    is_volume = region.shape[2] > 1
    spacing = spacing and spacing[: 3 if is_volume and not scan_pattern else 2]
    rows = bounding_box(region)[1]
    region = region[:, rows]
    vessels = vessels[:, rows] & region
    depth, lumen = (mask.sum(axis=1, dtype=np.int32) for mask in (region, vessels))
    thickness = np.where(depth > 0, depth, np.nan)
    um_per_row = 1000 * spacing[1] if spacing else None
    # Without the distance between B-scans, a volume has a thickness but no size.
    voxel = spacing if spacing and len(spacing) == 2 + is_volume else None

    centre: tuple[int, int] | None
    if fovea is not None:
        centre, source = _checked_fovea(fovea, depth.shape), "given"
    else:
        top = np.where(depth > 0, rows.start + region.argmax(axis=1), np.nan) if depth.any() else thickness
        # Each radial B-scan runs through the fovea, and a circle through none.
        searched = slice(1 if scan_pattern == "radial" else None)
        centre = None if scan_pattern == "circle" else find_fovea(image[..., searched], top[:, searched], spacing)
        source = "automatic"
    subfoveal = None if centre is None else _subfoveal(thickness, centre, voxel)
    total, luminal = int(depth.sum()), int(lumen.sum())
    size = float(np.prod(voxel)) if voxel else None
    result = {
        "cvi": ratio(luminal, total),
        "mean_thickness_um": number(mean(thickness), um_per_row),
        "mean_thickness_px": mean(thickness),
        "subfoveal_thickness_um": number(subfoveal, um_per_row),
        "subfoveal_thickness_px": subfoveal,
        "luminal_volume_mm3": number(luminal, size if is_volume else None),
        "total_volume_mm3": number(total, size if is_volume else None),
        "luminal_area_mm2": number(luminal, None if is_volume else size),
        "total_area_mm2": number(total, None if is_volume else size),
        "luminal_size_px": luminal,
        "total_size_px": total,
        **_diameters(vessels if is_volume else vessels[..., 0], voxel),
        "fovea_column": None if centre is None else centre[0],
        "fovea_b_scan": centre[1] if centre and is_volume else None,
        "fovea_source": None if centre is None else source,
        "eye_side": eye_side,
        **_around_fovea(depth, lumen, centre, voxel, etdrs.sector_names(eye_side)),
    }
    result["doubts"] = choroid_doubts(image[:, rows], vessels, region, result)
    if is_volume:
        return result, {} if scan_pattern else _maps(depth, lumen, um_per_row or 1, voxel)
    return result | {"thickness_profile_px": series(thickness[:, 0], 0)}, {}


def _maps(depth: np.ndarray, lumen: np.ndarray, row: float, voxel: tuple[float, ...] | None) -> dict[str, np.ndarray]:
    # One A-scan's share of lumen only shows the vessels again, so vascularity is taken over a neighbourhood.
    pitch = np.array(voxel[::2]) if voxel else USUAL_SCAN_MM / np.array(depth.shape)
    near_lumen, near_depth = (gaussian_filter(each, VASCULARITY_MM / pitch, output=float) for each in (lumen, depth))
    maps = {"vessels": lumen * row, "thickness": depth * row, "cvi": near_lumen / np.maximum(near_depth, 1e-9)}
    return {f"enface_{name}": np.where(depth > 0, values, np.nan).astype(np.float32) for name, values in maps.items()}


def _checked_fovea(fovea: tuple[float, ...], shape: tuple[int, ...]) -> tuple[int, int]:
    if len(fovea) == 1 and shape[1] > 1:
        raise InputError("the fovea of a volume needs a B-scan as well as a column")
    column, b_scan = round(fovea[0]), round(fovea[1]) if len(fovea) > 1 else 0
    if not (0 <= column < shape[0] and 0 <= b_scan < shape[1]):
        raise InputError(f"the fovea ({column}, {b_scan}) is outside the {shape[0]} columns and {shape[1]} B-scans")
    return column, b_scan


def _offsets(shape: tuple[int, ...], centre: tuple[int, int], voxel: tuple[float, ...]) -> list[np.ndarray]:
    """Every A-scan's distance from the fovea in millimetres, across and between B-scans."""
    axes = [(np.arange(size) - at) * step for size, at, step in zip(shape, centre, (voxel[0], voxel[-1]), strict=True)]
    return list(np.meshgrid(*axes, indexing="ij"))


def _subfoveal(thickness: np.ndarray, centre: tuple[int, int], voxel: tuple[float, ...] | None) -> float | None:
    if voxel is None:
        return number(thickness[centre])
    return mean(thickness[np.hypot(*_offsets(thickness.shape, centre, voxel)) <= SUBFOVEAL_RADIUS_MM])


def _diameters(vessels: np.ndarray, voxel: tuple[float, ...] | None) -> Result:
    diameters = 1000 * local_diameters(vessels, voxel) if voxel else np.empty(0)
    histogram = None
    if diameters.size:
        counts, edges = np.histogram(diameters, HISTOGRAM_BINS, (0, diameters.max()))
        histogram = {"edges_um": series(edges, 1), "share": series(counts / counts.sum(), 4)}
    return {
        "mean_vessel_diameter_um": mean(diameters),
        "median_vessel_diameter_um": percentile(diameters, 50),
        "p95_vessel_diameter_um": percentile(diameters, 95),
        "vessel_diameter_histogram": histogram,
    }


def _around_fovea(
    depth: np.ndarray,
    lumen: np.ndarray,
    centre: tuple[int, int] | None,
    voxel: tuple[float, ...] | None,
    names: tuple[str, str, str, str],
) -> Result:
    """The 6 mm around the fovea as a whole and, for a volume, as the ETDRS grid."""
    result: Result = dict.fromkeys(("macula_thickness_um", "macula_cvi", "macula_area_mm2", "etdrs"))
    if centre is None or voxel is None:
        return result
    across, between = _offsets(depth.shape, centre, voxel)
    macula = np.hypot(across, between) <= MACULA_RADIUS_MM
    is_volume = len(voxel) == 3

    def within(area: np.ndarray, full_size: float) -> Result:
        area = area & (depth > 0)
        coverage = min(np.count_nonzero(area) * voxel[0] * (voxel[2] if is_volume else 1) / full_size, 1.0)
        covered = 1.0 if coverage >= LEAST_COVERAGE else None
        return {
            "thickness_um": number(ratio(1000 * voxel[1] * depth[area].sum(), np.count_nonzero(area)), covered),
            "cvi": number(ratio(lumen[area].sum(), depth[area].sum()), covered),
            "coverage": round(float(coverage), 3),
        }

    whole = within(macula, np.pi * MACULA_RADIUS_MM**2 if is_volume else 2 * MACULA_RADIUS_MM)
    result |= {"macula_thickness_um": whole["thickness_um"], "macula_cvi": whole["cvi"]}
    if not is_volume:
        # An area, unlike a mean, is too small by whatever the scan misses.
        area = depth[macula].sum() * voxel[0] * voxel[1] if whole["coverage"] >= 0.98 else None
        return result | {"macula_area_mm2": number(area)}
    grid = {name: within(*sector) for name, sector in etdrs.sectors(across, between, names).items()}
    flat = {f"etdrs_{name}_{key}": values[key] for key in ("thickness_um", "cvi") for name, values in grid.items()}
    return result | {"etdrs": grid} | flat
