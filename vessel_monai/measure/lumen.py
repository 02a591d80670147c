"""Sub-pixel diameters, by fitting a vessel's profile to the image across the centreline.

Three things decide a diameter: the profile's shape, its darkness beside that of the same vessel nearby, and the mask.
Blur and roundness belong to the camera, so one pair is chosen for the whole image. Only then does the diameter of a
thin vessel stop trading against the blur.
"""

from dataclasses import dataclass

import numpy as np

from vessel_monai.measure.profiles import templates, widths_from, without_slope
from vessel_monai.measure.sampling import cross_sections, smooth_known, smooth_rows

CAMERAS = [(blur, roundness) for blur in np.geomspace(0.55, 2.8, 12).tolist() for roundness in (0.0, 0.5)]
CALIBRATION_SECTIONS = 150
FLANK = 5.0
# Sections are fitted in groups of like mask width, each with a window to suit. The first is for gaps in the mask.
GROUP_EDGES = (0.0, 1.0, 4.0, 6.5, 9.0, 12.0, 15.0, 18.0, 22.0, 26.0, 31.0, 36.0)
# How far the mask's width is trusted, and how far the image may disagree before the mask is simply taken as it is.
MASK_ERROR = 1.5
TOLERANCE = 5.0
CLEAR_FIT = 0.4
# A mask may run straight across a short, tight throat. A fit this good overrules it, however far.
CERTAIN_FIT = 0.95
# A reader or a network may draw every vessel too wide or too thin. Believing so costs a little for each pixel of it.
MASK_EXCESSES = np.arange(-2, 4, dtype=np.float32)
EXCESS_COST = 0.07
# A flat band with more blur looks much like a cylinder with less, and vessels are cylinders.
FLATNESS_COST = 0.2
# A vessel's depth grows as its diameter to one of these powers: 1 in a radiograph, 0 where it is opaque.
DEPTH_POWERS = (0.0, 1.0)
DEPTH_ERROR = 0.12
DYE_SMOOTHING = 20.0


@dataclass
class Lumen:
    """For each section: the diameter, or NaN where the image gives none; and the share that a vessel explains."""

    diameters: np.ndarray
    explained: np.ndarray


@dataclass
class _Group:
    rows: np.ndarray
    sections: np.ndarray
    reach: int
    thinnest: float


@dataclass
class _Fits:
    """Arrays of (width tried, section). `matches` over `norms` is the vessel's depth, and `noise` is a variance."""

    widths: np.ndarray
    matches: np.ndarray
    norms: np.ndarray
    cost: np.ndarray
    noise: np.ndarray
    explained: np.ndarray


def fit_lumen(
    signal: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    stations: np.ndarray,
    mask_widths: np.ndarray,
    clearance: np.ndarray,
) -> Lumen:
    """Fit every section whose mask width is known and whose flanks hold no other vessel.

    Args:
        signal: a float32 image in which vessels add to the background.
        points: consecutive centreline points, one pixel apart.
        normals: unit vectors across the vessel.
        stations: each point's place on a line along which the vessels lie far apart.
        mask_widths: NaN where nothing is to be measured, and 0 where the mask is broken.
        clearance: the distance from the centreline to the nearest other vessel.
    """
    lumen = Lumen(*np.full((2, len(points)), np.nan))
    groups = _groups(signal, points, normals, mask_widths, clearance)
    if not groups:
        return lumen
    rows = np.concatenate([group.rows for group in groups])
    mask_widths = mask_widths.astype(np.float32)
    in_mask = mask_widths[rows]
    camera, excess = _calibrate(groups, mask_widths)
    fits = _fit(groups, camera)
    cost = fits.cost + _mask_cost(fits.widths + excess, in_mask)
    estimate = (_belief(_with_depth(cost, fits, stations[rows])) * fits.widths).sum(axis=0)
    agrees = (np.abs(estimate - in_mask) < TOLERANCE) | (in_mask == 0)
    agrees |= (estimate < in_mask) & (fits.explained > CERTAIN_FIT)
    lumen.diameters[rows] = np.where(agrees & (fits.explained > CLEAR_FIT), estimate, np.nan)
    lumen.explained[rows] = fits.explained
    return lumen


def _groups(
    signal: np.ndarray, points: np.ndarray, normals: np.ndarray, mask_widths: np.ndarray, clearance: np.ndarray
) -> list[_Group]:
    usable = mask_widths < GROUP_EDGES[-1]
    group_of = np.digitize(np.where(usable, mask_widths, 0), GROUP_EDGES)
    furthest = int(max(GROUP_EDGES[group_of.max()], 8) / 2 + FLANK)
    sections = smooth_rows(cross_sections(signal, points, normals, np.arange(-furthest, furthest + 1.0)), 1.0)
    groups = []
    for index in np.unique(group_of[usable]):
        reach = int((GROUP_EDGES[index] if index > 1 else 8.0) / 2 + FLANK)
        rows = np.flatnonzero(usable & (group_of == index) & (clearance > reach))
        window = sections[rows, furthest - reach : furthest + reach + 1]
        inside = np.isfinite(window).all(axis=1)
        if inside.any():
            thinnest = max(GROUP_EDGES[index - 1] - TOLERANCE - 0.5, 1)
            groups.append(_Group(rows[inside], without_slope(window[inside]), reach, thinnest))
    return groups


def _calibrate(groups: list[_Group], mask_widths: np.ndarray) -> tuple[tuple[float, float], float]:
    """The camera, and the amount by which the mask is too wide throughout, that best explain a sample of sections."""
    stride = max(1, sum(len(group.rows) for group in groups) // CALIBRATION_SECTIONS)
    surprise = EXCESS_COST * np.abs(MASK_EXCESSES[:, None]) + FLATNESS_COST * (0.5 - np.array(CAMERAS)[:, 1])
    total = np.zeros_like(surprise)
    for group in groups:
        sections, in_mask = group.sections[stride // 2 :: stride], mask_widths[group.rows[stride // 2 :: stride]]
        if in_mask.any():
            shapes = np.stack([templates(group.reach, group.thinnest, *camera)[0][2:-2] for camera in CAMERAS], axis=1)
            cost = _shape_cost(_matches(shapes, sections), sections)[0]
            mask_cost = _mask_cost(widths_from(group.thinnest)[:, None] + MASK_EXCESSES[:, None, None], in_mask)
            total += (cost + mask_cost[:, None]).min(axis=2).sum(axis=2)
            total += len(sections) * surprise
    excess, camera = np.unravel_index(total.argmin(), total.shape)
    return CAMERAS[camera], float(MASK_EXCESSES[excess])


def _fit(groups: list[_Group], camera: tuple[float, float]) -> _Fits:
    parts = []
    for group in groups:
        shapes, norms = templates(group.reach, group.thinnest, *camera)
        matches = _matches(shapes, group.sections)
        cost, unexplained, energy = _shape_cost(matches, group.sections)
        least = unexplained.min(axis=0)
        widths, norms = (np.broadcast_to(each[:, None], cost.shape) for each in (widths_from(group.thinnest), norms))
        parts.append((widths, matches, norms, cost, least * energy / group.reach, 1 - least))
    return _Fits(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


def _matches(shapes: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """How much of each template is in each section, at the best of the shifts on the templates' first axis."""
    products = shapes.reshape(-1, shapes.shape[-1]) @ sections.T
    return products.reshape(*shapes.shape[:-1], -1).max(axis=0, initial=0)


def _shape_cost(matches: np.ndarray, sections: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The negative log likelihood, with the noise level unknown and about every second sample independent."""
    energy = np.einsum("ij,ij->i", sections, sections) + np.float32(1e-12)
    unexplained = np.maximum(1 - matches**2 / energy, 1e-4)
    return sections.shape[1] / 4 * np.log(unexplained), unexplained, energy


def _mask_cost(widths: np.ndarray, in_mask: np.ndarray) -> np.ndarray:
    return _heavy_tailed(((widths - in_mask) / MASK_ERROR) ** 2) * (in_mask > 0)


def _with_depth(cost: np.ndarray, fits: _Fits, stations: np.ndarray) -> np.ndarray:
    """Add what darkness says: dye is about as dense in a narrowing as beside it, so a faint section is a thin one."""
    belief = _belief(cost)
    width, depth = (belief * fits.widths).sum(axis=0), (belief * fits.matches / fits.norms).sum(axis=0)
    clear = (fits.explained > CLEAR_FIT) & (depth > 0)
    costs = []
    for power in DEPTH_POWERS:
        dye = np.full(stations.max() + 1, np.nan, np.float32)
        dye[stations[clear]] = np.log(depth[clear] / width[clear] ** power)
        # Wide sections know their width best.
        weights = np.zeros_like(dye)
        weights[stations] = width**2
        nearby = np.exp(smooth_known(dye, DYE_SMOOTHING, weights)[stations])
        expected = nearby * fits.widths**power * fits.norms
        misfit = (fits.matches - expected) ** 2 / (fits.noise + (DEPTH_ERROR * fits.matches) ** 2)
        costs.append(cost + np.where(np.isnan(nearby), 0, _heavy_tailed(misfit)))
    return min(costs, key=lambda each: each.min(axis=0).sum(dtype=float))


def _heavy_tailed(squared_error: np.ndarray) -> np.ndarray:
    """Student's t with three degrees of freedom, so that clear evidence can overrule a prior."""
    return 2 * np.log(1 + squared_error / 3)


def _belief(cost: np.ndarray) -> np.ndarray:
    belief = np.exp(np.maximum(cost.min(axis=0) - cost, -30))
    return belief / belief.sum(axis=0)
