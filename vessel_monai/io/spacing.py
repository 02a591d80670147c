"""Which spacings are placeholders, and which are possible for each kind of scan."""

import math
import re
from collections.abc import Sequence
from typing import Any

from vessel_monai.errors import InputError, UsageError

AXES = ("across", "down", "between")
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "meter": 1000.0} | dict.fromkeys(
    ("um", "µm", "μm", "\\u00b5m", "micron", "microns"), 0.001
)
# What converters write when they know nothing: 1, or a screen's 72 or 96 DPI, exact or in PNG's pixels per metre.
PLACEHOLDERS = (1.0, 25.4 / 72, 25.4 / 96, 1000 / 2835, 1000 / 2834, 1000 / 3780, 1000 / 3779)
# Several times wider than the devices in use, yet narrow enough to catch micrometres given as millimetres.
PLAUSIBLE_MM = {
    "angio": ((0.01, 2.0), (0.01, 2.0)),
    "fundus": ((0.0005, 0.1), (0.0005, 0.1)),
    "choroid": ((0.0005, 0.15), (0.0005, 0.025), (0.0005, 1.5)),
}


def header_spacing(values: Sequence[float], unit: str = "mm") -> tuple[float, ...] | None:
    """A header's spacing in mm, less its placeholders: None, (across, down) or (across, down, between)."""
    across, down, *rest = (float(value) for value in values)
    if not across or not down or unit.lower() not in MM_PER_UNIT:
        return None
    if any(math.isclose(across, p, rel_tol=1e-5) and math.isclose(down, p, rel_tol=1e-5) for p in PLACEHOLDERS):
        return None
    between = [value for value in rest[:1] if value not in (0.0, 1.0)]
    # Headers hold float32, in which 0.015 is 0.014999999664723873.
    return tuple(float(f"{value * MM_PER_UNIT[unit.lower()]:.7g}") for value in (across, down, *between))


def check_spacing(spacing_mm: Sequence[float], kind: str, source: str) -> None:
    """Refuse a spacing that this kind of scan cannot have, and give the likely cause."""
    shown = " × ".join(f"{value:g}" for value in spacing_mm)
    if len(spacing_mm) not in (2, 3):
        raise InputError(f"the spacing {shown} ({source}) needs two or three values: across, down and between")
    for axis, value, (low, high) in zip(AXES, spacing_mm, PLAUSIBLE_MM[kind], strict=False):
        if low <= value <= high:
            continue
        cause = ""
        if low <= value / 1000 <= high:
            cause = ", so it may be in micrometres"
        elif low <= value * 1000 <= high:
            cause = ", so it may be in metres"
        elif kind == "choroid" and axis == "down" and low <= min(spacing_mm) <= high:
            cause = ", so the axes may be in another order than across, down (depth), between"
        raise InputError(
            f"the spacing {shown} mm ({source}) is implausible: '{axis}' must be {low:g} to {high:g} mm{cause}; "
            "give the right one with --spacing or --cases"
        )


def parse_spacing(given: str | Sequence[float]) -> tuple[float, ...]:
    """A spacing as users write it: "0.2,0.3", "0.2 x 0.3", "0,2; 0,3" or a sequence of numbers."""
    values: Any = given
    if isinstance(given, str):
        text = given.strip(" ()[]")
        values = re.split(r"\s*[x×;\\]\s*|,?\s+", text)
        values = text.split(",") if len(values) == 1 else [value.replace(",", ".") for value in values]
    try:
        spacing = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        spacing = ()
    if len(spacing) not in (2, 3) or not all(0 < value < math.inf for value in spacing):
        raise UsageError(f"the spacing {given!r} is not two or three positive numbers: across,down[,between] in mm")
    return spacing


def given_spacing(given: str | Sequence[float], kind: str) -> tuple[float, ...]:
    """The spacing that a user gives for a whole call, parsed and checked."""
    spacing = parse_spacing(given)
    try:
        check_spacing(spacing, kind, "given")
    except InputError as error:
        raise UsageError(str(error)) from None
    return spacing
