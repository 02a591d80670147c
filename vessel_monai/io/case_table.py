"""The per-case table: spacing, eye side, fovea and key frame for the cases that it names."""

import difflib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from vessel_monai.errors import InputError, UsageError
from vessel_monai.io.names import fold, match_names, strip_extension
from vessel_monai.io.spacing import AXES, MM_PER_UNIT, check_spacing, parse_spacing
from vessel_monai.io.table import read_table

SOURCE = "cases table"
NAME_COLUMNS = ("name", "case", "file", "filename", "file_name", "image", "input", "path")
COLUMNS = (
    "spacing_mm",
    *(f"spacing_{axis}_{unit}" for axis in AXES for unit in ("mm", "um")),
    "eye_side",
    "fovea",
    "fovea_column",
    "fovea_b_scan",
    "key_frame",
)
ALIASES = {"spacing": "spacing_mm", "fovea_bscan": "fovea_b_scan", "keyframe": "key_frame"}
ALIASES |= dict.fromkeys(("eye", "side", "laterality"), "eye_side")
ALIASES |= {
    alias: f"spacing_{axis}_mm"
    for axis, letter in zip(AXES, "xyz", strict=True)
    for alias in (f"spacing_{axis}", f"{axis}_mm", f"spacing_{letter}", f"spacing_{letter}_mm")
}
EYE_SIDES = dict.fromkeys(("left", "l", "os"), "left") | dict.fromkeys(("right", "r", "od"), "right")
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "–", "—")


def read_case_table(path: str | os.PathLike[str], kind: str) -> dict[str, dict[str, Any]]:
    """{case name as written: the facts that its row gives}."""
    table: dict[str, dict[str, Any]] = {}
    rows = read_table(path, NAME_COLUMNS)
    columns = {column for _, row in rows for column in row}
    _check_columns(path, columns)
    name_column = next((column for column in NAME_COLUMNS if column in columns), NAME_COLUMNS[0])
    for line, row in rows:
        cells = {ALIASES.get(column, column): text for column, text in row.items() if text.lower() not in NO_VALUE}
        try:
            facts = _facts(cells, kind)
            if facts and name_column not in row:
                raise InputError(f"the {name_column} is missing")
            name = row.get(name_column, "").replace("\\", "/").removeprefix("./").strip("/")
            if name and table.setdefault(name, facts) != facts:
                raise InputError(f"{name} is listed twice, with different values")
        except InputError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
    return table


def facts_by_case(
    table: Mapping[str, dict[str, Any]], files: Mapping[str, str], notify: Callable[[str], None]
) -> dict[str, dict[str, Any]]:
    """Give each case in `files`, {case name: its file or folder}, the row that names it with or without extension."""
    by_file = match_names(files.values(), table)
    rows = {name: by_file[file] for name, file in files.items() if file in by_file}
    stems = {strip_extension(row): row for row in table.keys() - rows.values()}
    rows |= {name: stems[stem] for name, stem in match_names(files.keys() - rows.keys(), stems).items()}
    unused = sorted(table.keys() - rows.values())
    # A table may cover a whole study. But a row that nearly names a case which has no row is a slip.
    unlisted = {_loosely(name): name for name in files if name not in rows}
    for row in unused:
        if name := unlisted.get(_loosely(row)):
            raise UsageError(f"the cases table has a row for {row}, which could be {name}; write that name in full")
    if table and not rows:
        raise UsageError(f"no row of the cases table names an input: it has {unused[0]}, the inputs {min(files)}")
    if unused:
        notify(f"{len(unused)} rows of the cases table name no input: {', '.join(unused[:5])}")
    return {name: table[row] for name, row in rows.items()}


def parse_eye_side(text: str) -> str:
    if text.lower() not in EYE_SIDES:
        raise InputError(f"the eye side {text!r} is none of left, right, L, R, OS, OD")
    return EYE_SIDES[text.lower()]


def _loosely(name: str) -> str:
    """A name without its folder, its punctuation and the leading zeros that spreadsheets drop."""
    return re.sub(r"(?<!\d)0+(?=\d)|[\W_]", "", fold(strip_extension(name.rpartition("/")[2])))


def _check_columns(path: str | os.PathLike[str], columns: set[str]) -> None:
    """Further columns are welcome, unless they look like a mistyped one of ours."""
    ours = [*COLUMNS, *ALIASES]
    for column in sorted(columns.difference(ours, NAME_COLUMNS)):
        if "spacing" in column or difflib.get_close_matches(column, ours, cutoff=0.82):
            raise UsageError(f"{path}: unknown column {column}; the columns are name, {', '.join(COLUMNS)}")
    meanings = [ALIASES.get(column, column) for column in columns.intersection(ours)]
    if not meanings:
        raise UsageError(f"{path} gives no value in any of the columns {', '.join(COLUMNS)}")
    if len(set(meanings)) < len(meanings):
        raise UsageError(f"{path} has two columns for {max(meanings, key=meanings.count)}")


def _facts(cells: Mapping[str, str], kind: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if spacing := _spacing(cells):
        check_spacing(spacing, kind, SOURCE)
        facts |= {"spacing_mm": spacing, "spacing_source": SOURCE}
    if "eye_side" in cells:
        facts["eye_side"] = parse_eye_side(cells["eye_side"])
    if "fovea_b_scan" in cells and "fovea_column" not in cells:
        raise InputError("fovea_b_scan needs fovea_column")
    fovea = re.findall(r"[^\s,;()\[\]]+", cells.get("fovea", ""))
    if fovea := fovea or [cells[column] for column in ("fovea_column", "fovea_b_scan") if column in cells]:
        facts["fovea"] = tuple(_index(text, "fovea") for text in fovea)
    if "key_frame" in cells:
        facts["key_frame"] = _index(cells["key_frame"], "key_frame")
    return facts


def _spacing(cells: Mapping[str, str]) -> tuple[float, ...] | None:
    values = {
        axis: float(f"{_number(cells[column], column) * MM_PER_UNIT[unit]:.12g}")
        for axis in AXES
        for unit in ("mm", "um")
        if (column := f"spacing_{axis}_{unit}") in cells
    }
    if "spacing_mm" in cells:
        if values:
            raise InputError("the spacing is given both in spacing_mm and axis by axis")
        return parse_spacing(cells["spacing_mm"])
    if values and not ("across" in values and "down" in values):
        raise InputError("a spacing needs both spacing_across_mm and spacing_down_mm")
    return tuple(values.values()) or None


def _number(text: str, column: str) -> float:
    # No spacing reaches a thousand, so a comma in one is a decimal comma.
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{column} is {text!r}, which is not a number") from None


def _index(text: str, column: str) -> int:
    # 1,000 and 1.000 could each be one or a thousand.
    if not (match := re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?", text)):
        raise InputError(f"{column} is {text!r}; write a whole number from 0, with no separators")
    return int(match[1])
