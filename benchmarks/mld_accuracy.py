"""The choroid bundle's accuracy: on simulated eyes, on real scans without labels, and on what it generates.

python benchmarks/mld_accuracy.py [simulated] [real] [generated] [--data ../shared/data/oct] [--bundle DIR]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import monai.bundle
import numpy as np
from eyepy.io.he.vol_reader import vol_format

from mld_monai.simulate import UNSEEN_STYLES, simulate_scan
from mld_monai.surfaces import Surfaces
from vessel_monai import segment
from vessel_monai.bundles import bundle_path
from vessel_monai.io import read_label, read_scan
from vessel_monai.metrics.scores import score_pair

CUBE_SPACING = (0.015, 0.003125, 0.015)
PICTURE_SPACING, PICTURE_AREA_MM2, PICTURE_CVI = (0.01149, 0.00387), 1.356, 0.468
# Thickness in µm, and spacing in mm.
SIMULATED = [
    (90, (0.012, 0.002, 0.012)),
    (170, (0.0117, 0.0039, 0.03)),
    (250, (0.015, 0.003125, 0.015)),
    (330, (0.02, 0.005, 0.02)),
    (410, (0.0117, 0.0026, 0.047)),
    (500, (0.015, 0.004, 0.015)),
]


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return score_pair(first, second, metrics=["dice"])["dice"]


def simulated(options: argparse.Namespace) -> None:
    """Scores from raw pixels; the last column segments each volume's middle B-scan alone."""
    print("| Style | Vessel Dice | Lowest | Region Dice | Lowest | Vessel Dice, one B-scan |\n" + "|---" * 6 + "|")
    scores = {}
    for number, (name, device) in enumerate(UNSEEN_STYLES.items()):
        rows = []
        for index, (thickness, spacing) in enumerate(SIMULATED):
            shape = (round(3.5 / spacing[0]), round(1.3 / spacing[1]), 16)
            scan = simulate_scan(options.seed + 10 * number + index, shape, spacing, device, thickness)
            whole = segment("choroid", scan.image.T, spacing=spacing, bundle=options.bundle)
            alone = segment("choroid", scan.image.T[8], spacing=spacing[:2], bundle=options.bundle)
            pairs = [(whole.mask, scan.vessels.T), (whole.region, scan.region.T), (alone.mask, scan.vessels.T[8])]
            rows.append([dice(*pair) for pair in pairs])
        scores[name] = np.array(rows)
    for name, table in (scores | {"all": np.concatenate(list(scores.values()))}).items():
        mean, lowest = table.mean(0), table.min(0)
        print(f"| {name} |", *(f"{value:.3f} |" for value in (mean[0], lowest[0], mean[1], lowest[1], mean[2])))


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - chance) / (1 - chance))


def cube(options: argparse.Namespace) -> None:
    volume = read_scan(options.data / "optovue_cube").numpy()[0].T
    run = partial(segment, "choroid", bundle=options.bundle)
    odd, even = (run(volume[first::2], spacing=(*CUBE_SPACING[:2], 2 * CUBE_SPACING[2])) for first in (0, 1))
    inside = (odd.region & even.region) > 0
    for name, part in {"all B-scans": slice(None), "second half": slice(100, None)}.items():
        print(f"cube, {name}: kappa {kappa(odd.mask[part][inside[part]], even.mask[part][inside[part]]):.3f}")
    whole = run(volume, spacing=CUBE_SPACING)
    region, vessels, grey = whole.region[::8] > 0, whole.mask[::8] > 0, volume[::8]
    depth = (region.cumsum(1) - 1)[region] // 8
    counts = [np.bincount(depth, where[region]) for where in (vessels, ~vessels)]
    lumen, stroma = (np.bincount(depth, (grey * where)[region]) for where in (vessels, ~vessels))
    filled = np.minimum(*counts) > 1000
    darker = (stroma / np.maximum(counts[1], 1) - lumen / np.maximum(counts[0], 1))[filled]
    print(f"cube: vessels fill {whole.mask.sum() / whole.region.sum():.1%} of the choroid", end="; ")
    print(f"darker than the stroma in {(darker > 0).sum()} of {len(darker)} layers of 25 µm")


def real(options: argparse.Namespace) -> None:
    cube(options)
    for path in sorted(options.data.glob("spectralis/*.vol")):
        line = np.array(vol_format.parse_file(str(path)).bscans[0].layer_segmentations)[1]
        found = Surfaces.from_mask(segment("choroid", path, bundle=options.bundle).region.T[None] > 0)
        both = (line < 1e4) & found.present[0]
        error = np.abs(found.upper[0] - line)[both].mean()
        print(f"{path.name}: {error:.2f} px from the device's line, along {both.sum() / (line < 1e4).sum():.0%} of it")
    path = options.data / "pictures/choroidalyzer_image1.png"
    result = segment("choroid", path, spacing=PICTURE_SPACING, bundle=options.bundle)
    fovea, reach = result.region.shape[1] // 2, round(3 / PICTURE_SPACING[0])  # The scan is centred on the fovea.
    region, vessels = (mask[:, fovea - reach : fovea + reach].sum() for mask in (result.region, result.mask))
    print(f"picture: {region * np.prod(PICTURE_SPACING):.3f} mm² against {PICTURE_AREA_MM2}", end="; ")
    print(f"vascularity {vessels / region:.3f} against {PICTURE_CVI}")


def generated(options: argparse.Namespace) -> None:
    """Segment generated scans from their raw pixels."""
    configs = [str(options.bundle / "configs" / name) for name in ("train.json", "generate.json")]
    for source, spacing in {"optovue_cube": CUBE_SPACING, "spectralis": None}.items():
        with tempfile.TemporaryDirectory() as folder:
            settings = {"dataset_dir": str(options.data / source), "spacing": spacing, "bscans": 32}
            monai.bundle.run(config_file=configs, bundle_root=str(options.bundle), output_dir=folder, **settings)
            scores = []
            for image in sorted(Path(folder, "images").iterdir()):
                label = read_label(Path(folder, "labels", image.name)).numpy()[0].T
                scores.append(dice(segment("choroid", image, bundle=options.bundle).mask, label))
        print(f"generated from {source}: Dice {np.mean(scores):.3f}, lowest {min(scores):.3f}")


if __name__ == "__main__":
    parts = {"simulated": simulated, "real": real, "generated": generated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data/oct"))
    parser.add_argument("--bundle", type=Path, default=bundle_path("choroid"))
    parser.add_argument("--seed", type=int, default=9000, help="of the simulated eyes")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
