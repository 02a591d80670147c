"""The ETDRS grid: a central disc of 1 mm, and rings of 3 and 6 mm in quarters."""

import numpy as np

RINGS_MM = {"inner": (0.5, 1.5), "outer": (1.5, 3.0)}


def sector_names(eye_side: str | None) -> tuple[str, str, str, str]:
    """The quarters at the top, right, bottom and left of an en-face map whose first B-scan is at the top.

    Seen from the front, a right eye has its nose to the right. Devices differ in whether the first B-scan is superior
    or inferior, so those two names are never used.
    """
    left, right = {"right": ("temporal", "nasal"), "left": ("nasal", "temporal")}.get(eye_side or "", ("left", "right"))
    return "top", right, "bottom", left


def sectors(
    across: np.ndarray, between: np.ndarray, names: tuple[str, str, str, str]
) -> dict[str, tuple[np.ndarray, float]]:
    """Each sector's mask and full area in mm², given every A-scan's offset from the fovea in millimetres."""
    distance = np.hypot(across, between)
    sideways = np.abs(across) > np.abs(between)
    quarters = (~sideways & (between < 0), sideways & (across > 0), ~sideways & (between > 0), sideways & (across < 0))
    found = {"central": (distance <= 0.5, np.pi * 0.5**2)}
    for ring, (inner, outer) in RINGS_MM.items():
        for name, quarter in zip(names, quarters, strict=True):
            found[f"{ring}_{name}"] = (
                quarter & (distance > inner) & (distance <= outer),
                np.pi * (outer**2 - inner**2) / 4,
            )
    return found
