"""Numbers as results store them: plain, rounded, and None where unknown."""

import math
from typing import Any, SupportsFloat

import numpy as np

Result = dict[str, Any]


def number(value: float | None, scale: float | None = 1.0) -> float | None:
    """`value` times `scale` to five significant digits; None if either is unknown."""
    if value is None or scale is None or not math.isfinite(value):
        return None
    return float(f"{value * scale:.5g}")


def series(values: np.ndarray, decimals: int) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.astype(float).round(decimals).tolist()]


def ratio(numerator: SupportsFloat, denominator: SupportsFloat) -> float | None:
    return number(float(numerator) / float(denominator)) if denominator else None


def known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def mean(values: np.ndarray) -> float | None:
    """The mean of the values that are not NaN."""
    values = known(values)
    return ratio(float(values.sum(dtype=float)), values.size)


def percentile(values: np.ndarray, rank: float) -> float | None:
    """A percentile of the values that are not NaN."""
    values = known(values)
    return number(float(np.percentile(values, rank))) if values.size else None
