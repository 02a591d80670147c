"""summary.csv: a row for each case of a run."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vessel_monai.io.atomic import atomic_path
from vessel_monai.io.results import read_result, result_path
from vessel_monai.io.spacing import AXES

SUMMARY_NAME = "summary.csv"
FIRST_COLUMNS = ("name", "status", "error", "doubts", *(f"spacing_{axis}_mm" for axis in AXES))
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_summary(output_dir: Path, names: Sequence[str], failures: Mapping[str, str]) -> Path:
    """Rows come from the results on disk, read twice, so that memory does not grow with the run."""
    columns, is_ascii = dict.fromkeys(FIRST_COLUMNS), True
    for row in _rows(output_dir, names, failures):
        columns |= dict.fromkeys(row)
        is_ascii = is_ascii and all(str(value).isascii() for value in row.values())
    path = output_dir / SUMMARY_NAME
    # Excel needs the byte order mark to show accents; plain readers stumble on it, so it comes only when needed.
    encoding = "utf-8" if is_ascii else "utf-8-sig"
    with atomic_path(path) as temporary, temporary.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        for row in _rows(output_dir, names, failures):
            writer.writerow({column: as_text(value) for column, value in row.items()})
    return path


def as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value


def _rows(output_dir: Path, names: Sequence[str], failures: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for name in names:
        if name in failures:
            yield {"name": name, "status": "failed", "error": failures[name]}
            continue
        result = read_result(result_path(output_dir, name)) or {}
        spacing, doubts = result.pop("spacing_mm", None) or (), result.pop("doubts", ())
        result.pop("detector_spacing_mm", None)
        row = {"name": name, "status": "doubtful" if doubts else "ok", "doubts": "; ".join(doubts)}
        row |= {f"spacing_{axis}_mm": value for axis, value in zip(AXES, spacing, strict=False)}
        yield row | {key: value for key, value in result.items() if not isinstance(value, (list, dict))}
