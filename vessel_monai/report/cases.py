"""What each kind of case shows: its overlay, its maps and its card."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from PIL import ImageColor

from vessel_monai.measure.upright import upright, upright_spacing
from vessel_monai.measure.values import Result
from vessel_monai.metrics.masks import as_array, as_mask
from vessel_monai.report.cards import chart, make_card, table
from vessel_monai.report.maps import colour_map
from vessel_monai.report.pictures import Layer, Scan, painted, write_text

OVERLAY_SIDE = 1600
VESSELS, REGION, CANDIDATE = "#22d3ee", "#facc15", "#ff5470"


@dataclass
class CasePictures:
    """`files` has a (row, column, RGB) picture for each file name ending, and `card` goes to `card_path`."""

    files: dict[str, np.ndarray]
    card: bytes


@dataclass
class _View:
    image: np.ndarray
    layers: list[Layer]
    frame: int
    extras: dict[str, Any]
    files: dict[str, np.ndarray] = field(default_factory=dict)


def draw_case(data: Mapping[Hashable, Any]) -> CasePictures:
    """Draw a case from its data, as a measuring transform returns them."""
    result = data["result"]
    view = {"angio": _angiogram, "fundus": _fundus, "choroid": _choroid}[result["kind"]](data, result)
    scan = Scan(view.image)
    overlay = painted(scan, view.layers, view.frame, scan.factor_to_fit(OVERLAY_SIDE))
    for mark in view.extras.get("marks", ()):
        if mark["notable"]:
            _ring(overlay, mark, overlay.shape[1] / scan.size[0])
    return CasePictures({"_overlay": overlay, **view.files}, make_card(scan, view.layers, view.frame, view.extras))


def _mask(data: Mapping[Hashable, Any], key: str) -> np.ndarray:
    return np.atleast_3d(as_mask(data[key], "mask")[0])


def _angiogram(data: Mapping[Hashable, Any], result: Result) -> _View:
    unit, curve = "mm" if result["spacing_mm"] else "px", result["filling_curve"]
    extras: dict[str, Any] = {"frame_name": "Frame", "unit": unit}
    extras["branches"] = [_branch(branch["profile"], unit) for branch in result["branches"]]
    extras["marks"] = [_mark(stenosis, unit) for stenosis in result["stenoses"]]
    if curve:
        percent = [round(100 * share, 2) for share in curve]
        extras["charts"] = [chart("Filling (% of the frame)", "Frame", range(len(curve)), percent, "frames")]
    frame = result["key_frame"] if result["key_frame"] is not None else len(curve or ()) // 2
    return _View(as_array(data["image"]), [Layer("Vessels", VESSELS, _mask(data, "pred"), 0.12)], frame, extras)


def _branch(profile: Result, unit: str) -> dict[str, Any]:
    return {
        "column": [round(value) for value in profile["column"]],
        "row": [round(value) for value in profile["row"]],
        "length": profile[f"position_{unit}"][-1],
        "diameter": profile[f"diameter_{unit}"],
    }


def _mark(stenosis: Result, unit: str) -> dict[str, Any]:
    return {key: stenosis[key] for key in ("column", "row", "branch", "caution")} | {
        "label": f"{stenosis['percent_diameter']:.0f}%",
        "minimal": stenosis[f"minimal_diameter_{unit}"],
        "reference": stenosis[f"reference_diameter_{unit}"],
        "radius": round(0.8 * stenosis["reference_diameter_px"] + 4, 1),
        # Mild dips in thin vessels are many and mean little: they are listed, and ringed only when chosen.
        "notable": stenosis["reliable"] or stenosis["percent_diameter"] >= 50,
    }


def _ring(overlay: np.ndarray, mark: Mapping[str, Any], scale: float) -> None:
    column, row, radius = (round(mark[key] * scale) for key in ("column", "row", "radius"))
    weight = max(1.0, overlay.shape[1] / 512)
    cv2.circle(overlay, (column, row), radius, ImageColor.getrgb(CANDIDATE), round(weight), cv2.LINE_AA)
    write_text(overlay, mark["label"] + "?" * bool(mark["caution"]), (column + radius, row - radius), CANDIDATE, weight)


def _fundus(data: Mapping[Hashable, Any], result: Result) -> _View:
    layers = [
        Layer("Field of view", REGION, _mask(data, "field_of_view"), 0),
        Layer("Vessels", VESSELS, _mask(data, "pred"), 0.5, outlined=False),
    ]
    edges, lengths = (result["calibre_histogram"][key] for key in ("edges_px", "length_px"))
    histogram = chart("Centreline length (px)", "Calibre (px)", edges, lengths, "bars")
    return _View(as_array(data["image"]), layers, 0, {"charts": [histogram]})


def _choroid(data: Mapping[Hashable, Any], result: Result) -> _View:
    region, vessels = (upright(_mask(data, key), result) for key in ("region", "pred"))
    image, spacing = upright(as_array(data["image"])[0], result)[None], upright_spacing(result["spacing_mm"], result)
    columns, _, b_scans = region.shape
    # Without the distance between B-scans, a map is drawn square.
    pitch = (spacing[0], spacing[2]) if spacing and len(spacing) > 2 else (1 / columns, 1 / b_scans)
    unit = "µm" if spacing else "px"
    maps = {name: colour_map(name, values, pitch, unit) for name, values in data["maps"].items()}
    extras: dict[str, Any] = {"frame_name": "B-scan", "stretched": True, "map_pitch": pitch, "charts": []}
    extras["maps"] = [each.for_card() for each in maps.values()]
    if profile := result.get("thickness_profile_px"):
        thickness = [value and round(value * (1000 * spacing[1] if spacing else 1)) for value in profile]
        extras["charts"].append(chart(f"Thickness ({unit})", "Column", range(columns), thickness))
    if histogram := result["vessel_diameter_histogram"]:
        shares = [round(100 * share, 1) for share in histogram["share"]]
        extras["charts"].append(chart("Share of the lumen (%)", "Diameter (µm)", histogram["edges_um"], shares, "bars"))
    if result["fovea_column"] is not None:
        extras["fovea"] = {"column": result["fovea_column"], "b_scan": result["fovea_b_scan"] or 0}
    if grid := result["etdrs"]:
        # The quarters at the top, right, bottom and left.
        extras["grid"] = [name.removeprefix("outer_") for name in grid if name.startswith("outer_")]
        rows = [
            (name.replace("_", " "), sector["thickness_um"], sector["cvi"], f"{sector['coverage']:.0%}")
            for name, sector in grid.items()
        ]
        extras["tables"] = [table("ETDRS grid", ("Sector", "Thickness (µm)", "CVI", "Scanned"), rows)]
    layers = [Layer("Choroid", REGION, region, 0), Layer("Vessels", VESSELS, vessels, 0.35, outlined=False)]
    frame = b_scans // 2 if result["fovea_b_scan"] is None else result["fovea_b_scan"]
    return _View(image, layers, frame, extras, {f"_{name}": each.with_scale() for name, each in maps.items()})
