"""Where a bundle keeps its weights, and how a finished run replaces them."""

import json
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from torch import nn

from vessel_monai.errors import InputError
from vessel_monai.io.atomic import atomic_path
from vessel_monai.weights import flat_weights, write_tensors

MODEL = "model"
RECORD = Path("models/training.json")
RECORD_FORMAT = 1
EXPORTS = (Path("models/model.ts"), Path("models/model.onnx"))


def weights_file(name: str) -> Path:
    """Relative to the bundle. MONAI Label offers every .pt file in models/, so the other networks lie elsewhere."""
    return Path("models" if name == MODEL else "training_state", f"{name}.pt")


def new_dated_folder(parent: Path) -> Path:
    """Make a folder in `parent` whose name sorts after those made earlier."""
    parent.mkdir(parents=True, exist_ok=True)
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
    for attempt in count():
        folder = parent / (f"{now}_{attempt:03d}" if attempt else now)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def publish(bundle: Path, networks: Mapping[str, nn.Module], history: list[dict[str, Any]], keep_former: bool) -> None:
    """Write `networks` into `bundle`, with the record of the runs that made them."""
    # MONAI Deploy prefers an export to model.pt, so one that stayed would hide the new weights.
    outdated = EXPORTS if MODEL in networks else ()
    former = [file for file in (*map(weights_file, networks), *outdated, RECORD) if (bundle / file).exists()]
    if keep_former and former:
        backup = new_dated_folder(bundle / "previous")
        for file in former:
            with atomic_path(backup / file) as temporary:
                shutil.copyfile(bundle / file, temporary)
    for file in outdated:
        (bundle / file).unlink(missing_ok=True)
    # The model goes last: a server reloads when it changes.
    for name in sorted(networks, key=lambda name: name == MODEL):
        write_tensors(flat_weights(networks[name], half=name != MODEL), bundle / weights_file(name))
    _write_history(bundle, history)


def read_history(bundle: Path) -> list[dict[str, Any]]:
    """The runs that led to the bundle's weights, oldest first."""
    if not (bundle / RECORD).exists():
        return []
    try:
        record = json.loads((bundle / RECORD).read_bytes())
    except ValueError as error:
        raise InputError(f"{bundle / RECORD} is not valid JSON: {error}") from None
    check_format(record, RECORD_FORMAT, bundle / RECORD)
    return record["runs"]


def check_format(content: Any, readable: int, path: Path) -> None:
    found = content.get("format_version") if isinstance(content, dict) else None
    if found != readable:
        raise InputError(f"{path} has format {found}, and this release reads format {readable}")


def _write_history(bundle: Path, runs: list[dict[str, Any]]) -> None:
    with atomic_path(bundle / RECORD) as temporary:
        temporary.write_text(json.dumps({"format_version": RECORD_FORMAT, "runs": runs}, indent=2) + "\n")
