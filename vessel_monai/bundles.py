"""Where the shipped bundles are."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from vessel_monai.errors import UsageError

BUNDLE_NAMES = {"angio": "darl_angiography", "fundus": "darl_fundus", "choroid": "mld_choroid"}
KINDS = tuple(BUNDLE_NAMES)


def check_kind(kind: str) -> str:
    if kind not in BUNDLE_NAMES:
        raise UsageError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    return kind


def bundle_path(kind: str) -> Path:
    """The folder of the shipped bundle: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "shipped_bundles"
    return (in_wheel if in_wheel.is_dir() else package.parent / "bundles") / BUNDLE_NAMES[check_kind(kind)]


def read_config(bundle_root: str | os.PathLike[str], name: str) -> dict[str, Any]:
    path = Path(bundle_root, "configs", name)
    try:
        return json.loads(path.read_bytes())
    except OSError:
        raise UsageError(f"{bundle_root} is not a bundle: it has no configs/{name}") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None


def bundle_for(kind: str, given: str | os.PathLike[str] | None) -> Path:
    """The user's bundle, checked to be of this kind, or else the shipped one."""
    if given is None:
        return bundle_path(kind)
    if (its_kind := read_config(given, "inference.json").get("kind")) != check_kind(kind):
        raise UsageError(f"{given} is a bundle for {its_kind}, not for {kind}")
    return Path(given)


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
