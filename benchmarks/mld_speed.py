"""The choroid bundle against the paper-size networks. `speed.py` uses these functions too.

python benchmarks/mld_speed.py
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from monai.bundle import ConfigParser

from mld_monai.band import Band
from mld_monai.generating import repaint
from mld_monai.geometry import Spacing
from mld_monai.pseudo_labels import flattened_labels, round_label
from mld_monai.region import Orientation
from mld_monai.simulate import simulate_scan
from mld_monai.writing import write_case
from vessel_monai.bundles import bundle_path

SPACING_MM = (0.015, 0.003125, 0.015)
COLUMNS, ROWS = 400, 640
DISTINCT_BSCANS = 100


def _config(*overlays: str) -> ConfigParser:
    configs = bundle_path("choroid") / "configs"
    return ConfigParser(ConfigParser.load_config_files([configs / name for name in ("train.json", *overlays)]))


def _seconds(work: Callable[[], object]) -> float:
    with torch.inference_mode():
        start = perf_counter()
        work()
        return perf_counter() - start


def simulated_volume(shape: tuple[int, int, int]) -> np.ndarray:
    """To save time, a slab is swept back and forth."""
    slab = simulate_scan(1, (*shape[:2], min(shape[2], DISTINCT_BSCANS)), SPACING_MM, "spectral_raw", 300).image
    return np.pad(slab, [(0, 0), (0, 0), (0, shape[2] - slab.shape[2])], mode="reflect")


def write_volume(folder: Path, shape: tuple[int, int, int] = (COLUMNS, ROWS, 400)) -> tuple[Path, tuple[float, ...]]:
    """A simulated eye as a NIfTI file, and its spacing."""
    write_case(Path(folder), "eye", SPACING_MM, images=simulated_volume(shape))
    return Path(folder, "images", "eye.nii.gz"), SPACING_MM


def paper_segmenter_seconds() -> float:
    """For one B-scan."""
    network = _config("paper.json").get_parsed_content("segmenter_def").eval()
    _seconds(lambda: network(torch.randn(1, 4, 64, 64)))
    return _seconds(lambda: network(torch.randn(1, 4, COLUMNS, ROWS)))


def paper_sampler_seconds() -> float:
    """For one B-scan: one step on a sixteenth of it, scaled up. That leaves out most of the attention's cost."""
    diffusion = _config("paper.json").get_parsed_content("diffusion")
    steps, diffusion.sampling_steps = diffusion.sampling_steps, 1
    part = torch.zeros(1, 1, COLUMNS // 2, ROWS // 8)
    return 16 * steps * _seconds(lambda: diffusion.generate(part, part, part, np.inf))


def generated_bscan_seconds(count: int = 8) -> float:
    """From a B-scan and its borders to the pseudo label and the generated B-scan, as generate.json does it."""
    config = _config("generate.json")
    diffusion, scan = config.get_parsed_content("diffusion"), simulate_scan(1, (COLUMNS, ROWS, count), SPACING_MM)
    for network in (diffusion.unlabelled, diffusion.labelled):
        network.eval()
    bscans, grid = Orientation().upright(scan.image), config.get_parsed_content("grid")

    def generate() -> None:
        band = Band(bscans, scan.surfaces, Spacing(*np.multiply(SPACING_MM, 1000)), grid)
        label = round_label(flattened_labels(band), band.spacing, np.random.default_rng(0)) * band.region
        repaint(diffusion, bscans, band, label)

    return _seconds(generate) / count


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        volume, _ = write_volume(Path(folder))
        command = [Path(sys.executable).with_name("vessel-monai"), "segment", "choroid", volume, "--output"]
        ours = _seconds(lambda: subprocess.run([*command, f"{folder}/results"], check=True, capture_output=True))
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"volume, file to file: {ours:.1f} s and {gigabytes:.2f} GB, {400 * paper_segmenter_seconds() / ours:.0f}×")
    ours = generated_bscan_seconds()
    print(f"generated B-scan: {ours:.2f} s, {paper_sampler_seconds() / ours:,.0f}×")


if __name__ == "__main__":
    main()
