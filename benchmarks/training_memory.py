"""Peak memory of checking and sampling a training set, at the usual size and at ten times that."""

import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from mld_monai.simulate import simulate_scan
from mld_monai.writing import write_case
from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build, load_config
from vessel_monai.training import ScanCache


def generated_scan(kind: str, folder: Path) -> Path:
    if kind == "choroid":
        eye = simulate_scan(0, (256, 256, 48), (0.015, 0.0045, 0.02), "swept_source", 270)
        write_case(folder / kind, "eye", eye.spacing_mm, images=eye.image)
    else:
        build(load_config(bundle_path(kind), "samples.json", {"output_dir": folder / kind}), "samples")
    return max((folder / kind / "images").iterdir(), key=lambda file: file.stat().st_size)


def copies(scan: Path, count: int, folder: Path) -> None:
    """Each in a folder of its own, so that none are taken for the frames of one scan."""
    for number in range(count):
        (folder / str(number)).mkdir()
        os.link(scan, folder / str(number) / scan.name)


def cine(scan: Path, count: int, folder: Path) -> None:
    frames = np.repeat(np.asarray(Image.open(scan).convert("L")).T[..., None], count, axis=2)
    nibabel.save(nibabel.Nifti1Image(frames, np.eye(4)), folder / "cine.nii")


def caches_in(holder: object, depth: int = 3) -> list[ScanCache]:
    if isinstance(holder, ScanCache):
        return [holder]
    parts = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    return [cache for part in parts.values() for cache in caches_in(part, depth - 1)] if depth else []


def peak_megabytes(kind: str, data: Path) -> float:
    """Every scan is decoded, as a long run would, and then a few steps are taken."""
    bundle = data.with_name(f"{data.name}_bundle")
    (bundle / "configs").mkdir(parents=True)
    parser = load_config(bundle_path(kind), "train.json", {"dataset_dir": data, "steps": 8, "device": "cpu"})
    parser.update({"training_run#bundle_root": str(bundle), "training_run#start_from": str(bundle_path(kind))})
    run = build(parser, "training_run")
    caches = {cache for stage in run.stages.values() for cache in caches_in(stage.dataset)}
    assert caches or kind == "choroid"  # Its stages prepare every scan before their first step.
    for cache in caches:
        for position in range(len(cache)):
            cache[position]
    run.run()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


SETS = {"frames": ("angio", copies, 1000), "cine": ("angio", cine, 100), "volumes": ("choroid", copies, 20)}


def main() -> None:
    for name in sys.argv[1:] or SETS:
        kind, fill, usual = SETS[name]
        with tempfile.TemporaryDirectory() as temporary:
            scan = generated_scan(kind, Path(temporary))
            for count in (usual, 10 * usual):
                (data := Path(temporary, str(count))).mkdir()
                fill(scan, count, data)
                # A child of the fork server does not inherit this process's peak.
                with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
                    print(f"{name}, {count}: {fresh.submit(peak_megabytes, kind, data).result():.0f} MB", flush=True)


if __name__ == "__main__":
    main()
