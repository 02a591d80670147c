"""One function for each subcommand. Each checks what it can before it imports torch."""

import gc
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vessel_monai.bundles import KINDS, bundle_for, copy_bundle
from vessel_monai.errors import InputError, UsageError, check_exists, tell
from vessel_monai.io.spacing import given_spacing


def segment(arguments: Namespace) -> None:
    bundle, settings = _run_settings(arguments)
    with _lasting_imports():
        from vessel_monai.inference.runs import segmentation_run

    segmentation_run(bundle, **{"device": arguments.device} | settings).run()


def measure(arguments: Namespace) -> None:
    _check_folders(arguments.masks)
    bundle, settings = _run_settings(arguments)
    with _lasting_imports():
        from vessel_monai.inference.runs import measuring_run

    measuring_run(bundle, arguments.masks, **settings).run()


def train(arguments: Namespace) -> None:
    _check_inputs([arguments.data])
    bundle_for(arguments.kind, arguments.bundle)
    settings = {name: getattr(arguments, name) for name in ("minutes", "steps", "seed", "device")}
    settings |= {name: getattr(arguments, name) or None for name in ("from_scratch", "resume")}
    settings |= _shared_settings(arguments)
    with _lasting_imports():
        from vessel_monai.training.adapting import train_bundle
        from vessel_monai.training.publishing import read_history

    output = train_bundle(
        arguments.kind,
        arguments.data,
        arguments.output,
        bundle=arguments.bundle,
        overlays=arguments.overlay,
        **settings,
    )
    print(f"New bundle: {output}")
    if unreadable := read_history(output)[-1]["unreadable_images"]:
        raise InputError(f"{unreadable} images could not be read, and were left out")


def evaluate(arguments: Namespace) -> None:
    _check_folders(arguments.predictions, arguments.labels)
    page = arguments.report or (arguments.json and arguments.json.with_suffix(".html"))
    if page is None and os.access(arguments.predictions, os.W_OK):
        page = arguments.predictions / "evaluation.html"
    for path in (arguments.json, page):
        if path and path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file")
    if page and page == arguments.json:
        raise UsageError(f"the scores and the page cannot both go to {page}")
    with _lasting_imports():
        from vessel_monai.inference import evaluation
        from vessel_monai.io.pairs import MaskPairs

    evaluation.evaluate(MaskPairs(arguments.predictions, arguments.labels), arguments.json, page)


def demo(arguments: Namespace) -> None:
    with _lasting_imports():
        from vessel_monai.demo import run_demo

    reports = {kind: run_demo(kind, arguments.output / kind) for kind in arguments.kind or KINDS}
    print("\nThe samples are simulated, but for the fundus photograph real_retina.")
    print(f"Masks, overlays and measurements are in {arguments.output.absolute()}:")
    for kind, report in reports.items():
        print(f"  {kind:<8}{report}")


def copy(arguments: Namespace) -> None:
    tell(f"Copied to {copy_bundle(arguments.kind, arguments.destination)}; use it with --bundle")


@contextmanager
def _lasting_imports() -> Iterator[None]:
    """Spares the collector a million objects of torch and MONAI, which it would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _run_settings(arguments: Namespace) -> tuple[Path, dict[str, Any]]:
    _check_inputs(arguments.inputs)
    _check_folders(arguments.regions)
    settings = {
        "dataset_dir": arguments.inputs,
        "output_dir": arguments.output,
        "regions_dir": arguments.regions,
        "dicom_seg": arguments.dicom_seg or None,
    }
    return bundle_for(arguments.kind, arguments.bundle), settings | _shared_settings(arguments)


def _shared_settings(arguments: Namespace) -> dict[str, Any]:
    check_exists([arguments.cases])
    spacing = None if arguments.spacing is None else list(given_spacing(arguments.spacing, arguments.kind))
    return {"spacing": spacing, "cases": arguments.cases, "stack": arguments.stack} | dict(arguments.settings)


def _check_inputs(paths: list[Path]) -> None:
    check_exists(paths)
    for path in paths:
        if path.is_dir() and not any(path.iterdir()):
            raise UsageError(f"{path}: the folder is empty")


def _check_folders(*paths: Path | None) -> None:
    for path in filter(None, paths):
        _check_inputs([path])
        if not path.is_dir():
            raise UsageError(f"{path}: this is a file, and a folder is needed")
