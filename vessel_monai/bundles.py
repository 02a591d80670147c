"""Where the shipped bundles are."""

from __future__ import annotations

import shutil
from pathlib import Path

from vessel_monai.errors import UsageError

BUNDLE_NAMES = {"angio": "darl_angiography", "fundus": "darl_fundus", "choroid": "mld_choroid"}
KINDS = tuple(BUNDLE_NAMES)


def bundle_path(kind: str) -> Path:
    """The folder of the shipped bundle: inside the package in a wheel, beside it in a checkout."""
    if kind not in BUNDLE_NAMES:
        raise UsageError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    package = Path(__file__).resolve().parent
    in_wheel = package / "shipped_bundles"
    return (in_wheel if in_wheel.is_dir() else package.parent / "bundles") / BUNDLE_NAMES[kind]


def copy_bundle(kind: str, destination: str | Path) -> Path:
    """Copy a shipped bundle to a new or empty folder, for editing."""
    destination = Path(destination)
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise UsageError(f"{destination} already exists; give a new or empty folder")
    leftovers = shutil.ignore_patterns("previous", "runs", "eval", "__pycache__")
    # copyfile leaves permissions behind, so the copy of a read-only installation is writable.
    shutil.copytree(bundle_path(kind), destination, ignore=leftovers, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in (destination, *filter(Path.is_dir, destination.rglob("*"))):
        folder.chmod(folder.stat().st_mode | 0o700)
    return destination
