"""report.html: the cases of one run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from vessel_monai.io.results import read_result, result_path
from vessel_monai.report.cards import card_path
from vessel_monai.report.page import Row, write_page

REPORT_NAME = "report.html"
# The sectors have a table of their own.
NOT_LISTED = ("format_version", "weights_sha256", "etdrs_")
TITLES = {"angio": "Angiograms", "fundus": "Fundus photographs", "choroid": "Choroid"}
# A column is shown if some case has a value for it, and one in pixels only if some case has no other.
COLUMNS = {
    "vessel_fraction": "Vessel fraction",
    "vessel_density": "Vessel density",
    "cvi": "CVI",
    "max_reliable_stenosis_percent": "Tightest reliable (%)",
    "max_stenosis_percent": "Tightest of all (%)",
    "mean_diameter_mm": "Diameter (mm)",
    "mean_diameter_px": "Diameter (px)",
    "mean_calibre_um": "Calibre (µm)",
    "mean_calibre_px": "Calibre (px)",
    "mean_thickness_um": "Thickness (µm)",
    "mean_thickness_px": "Thickness (px)",
    "subfoveal_thickness_um": "Subfoveal (µm)",
    "subfoveal_thickness_px": "Subfoveal (px)",
    "mean_vessel_diameter_um": "Vessel diameter (µm)",
    "tortuosity": "Tortuosity",
    "fractal_dimension": "Fractal dimension",
    "key_frame": "Key frame",
}


def write_report(output_dir: Path, names: Sequence[str], failures: Mapping[str, str]) -> Path:
    """The page for the results in `output_dir`. `failures` gives the cause for each of `names` that has none."""
    rows = [Row(name, "failed", [failures[name]]) if name in failures else _row(output_dir, name) for name in names]
    kinds = {row.facts.get("kind") for row in rows}
    title = ", ".join(title for kind, title in TITLES.items() if kind in kinds) or "Results"
    columns = {key: heading for key, heading in COLUMNS.items() if any(key in row.facts for row in rows)}
    return write_page(output_dir / REPORT_NAME, title, rows, columns, {})


def _row(output_dir: Path, name: str) -> Row:
    result = read_result(result_path(output_dir, name))
    if result is None:
        return Row(name, "failed", ["its result file is missing or damaged"])
    facts = {
        key: " × ".join(map(str, value)) if key.endswith(("shape", "spacing_mm")) else value
        for key, value in result.items()
        if value is not None and not key.startswith(NOT_LISTED) and not _has_physical_twin(result, key)
    }
    facts = {key: value for key, value in facts.items() if not isinstance(value, (list, dict))}
    doubts = result.get("doubts", ())
    return Row(name, "doubtful" if doubts else "ok", doubts, facts, partial(_read_card, output_dir, name))


def _has_physical_twin(result: Mapping[str, object], key: str) -> bool:
    return key.endswith("_px") and any(result.get(key[:-2] + unit) is not None for unit in ("mm", "um"))


def _read_card(output_dir: Path, name: str) -> bytes:
    path = card_path(output_dir, name)
    return path.read_bytes() if path.is_file() else b""
