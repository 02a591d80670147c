"""How far generated B-scans lie from real ones, as a Fréchet distance, beside plain composites and simulated B-scans.

Each set is the flattened choroid of 100 B-scans. The reference is the cube's last quarter; labels and style come from
its third. The bundle trained on neither.

python benchmarks/mld_realism.py [--cube ../shared/data/oct/optovue_cube] [--bundle DIR] [--picture FILE]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from frechet import CELL, frechet_distance
from mld_accuracy import CUBE_SPACING
from PIL import Image

from mld_monai.band import Band, BandGrid
from mld_monai.diffusion import with_speckle_of
from mld_monai.generating import generate_band
from mld_monai.intensity import LIMIT
from mld_monai.locating import locate_choroid
from mld_monai.pseudo_labels import flattened_labels, round_label
from mld_monai.simulate import simulate_scan
from vessel_monai.bundles import bundle_path, read_config
from vessel_monai.inference.config import build, load_config
from vessel_monai.io import read_scan
from vessel_monai.training.publishing import weights_file
from vessel_monai.weights import load_weights

BSCANS, SIMULATED_EYES = 100, 10


def composite(band: Band, label: np.ndarray) -> np.ndarray:
    """The scan's mean lumen or stroma at each depth, with white noise that makes it as rough as the scan."""
    lumen, stroma = ((band.image * side).sum((0, 1)) / side.sum((0, 1)).clip(1) for side in (label, 1 - label))
    like, plain = (
        torch.from_numpy(stack[:, None]).float() for stack in (band.image, stroma + label * (lumen - stroma))
    )
    return with_speckle_of(like, plain)[:, 0].numpy()


def pictures(stack: np.ndarray) -> list[np.ndarray]:
    return list((stack[..., :CELL].transpose(0, 2, 1) / (2 * LIMIT) + 0.5).clip(0, 1))


def main(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    config = load_config(options.bundle, "train.json", {})
    config["sampling_steps"] = read_config(options.bundle, "generate.json")["sampling_steps"]
    region, diffusion = build(config, "region_def"), build(config, "diffusion")
    for name, network in {"region": region, "f_u": diffusion.unlabelled, "f_l": diffusion.labelled}.items():
        load_weights(network, options.bundle / weights_file(name)).eval()

    def band_of(volume: np.ndarray) -> Band:
        scan = locate_choroid(region, volume, {"spacing_mm": CUBE_SPACING})
        return Band(scan.bscans, scan.surfaces, scan.spacing, BandGrid())

    cube = read_scan(options.cube).numpy()[0]
    source, reference = band_of(cube[..., -2 * BSCANS : -BSCANS]), band_of(cube[..., -BSCANS:])
    label = round_label(flattened_labels(source), source.spacing, np.random.default_rng(0)) * source.region
    shape = (*cube.shape[:2], BSCANS // SIMULATED_EYES)
    thickness_um = source.region.sum(2).mean() * source.spacing.down
    eyes = (simulate_scan(seed, shape, CUBE_SPACING, "spectral_raw", thickness_um) for seed in range(SIMULATED_EYES))
    sets = {
        "Other real B-scans": pictures(source.image),
        "Generated": pictures(generate_band(diffusion, source, label)),
        "Plain composites": pictures(composite(source, label)),
        "Simulated": [picture for eye in eyes for picture in pictures(band_of(eye.image).image)],
    }
    print("| B-scans | Fréchet distance |\n|---|---|")
    for name, found in sets.items():
        print(f"| {name} | {frechet_distance(found, pictures(reference.image)):.1f} |")
    if options.picture:
        sheet = np.vstack([found[index] for index in (15, 65) for found in sets.values()])
        Image.fromarray((255 * sheet).astype(np.uint8)).save(options.picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cube", type=Path, default=Path("../shared/data/oct/optovue_cube"))
    parser.add_argument("--bundle", type=Path, default=bundle_path("choroid"))
    parser.add_argument("--picture", type=Path, help="where to save two B-scans of each set")
    main(parser.parse_args())
