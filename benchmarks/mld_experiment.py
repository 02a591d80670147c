"""The poster's experiment on simulated eyes: few labelled volumes of one device, and unlabelled ones of four others.

Each method trains from scratch by the bundle's own workflow, for the same number of steps in all, with the same
batch size, augmentation, region network and post-processing. None sees any other simulated eye. The test eyes are
new, and come from the four other devices.

python benchmarks/mld_experiment.py [--labelled 1 5] [--style spectral_averaged] [--runs 3] [--steps 1500]
"""

import argparse
import shutil
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np

from mld_monai.simulate import STYLES, SimulatedScan, simulate_scan
from mld_monai.writing import write_case
from vessel_monai import segment
from vessel_monai.bundles import copy_bundle
from vessel_monai.inference.config import build, load_config
from vessel_monai.metrics.scores import score_pair

SHAPE, SPACING_MM = (192, 256, 32), (0.015, 0.0045, 0.015)
UNLABELLED, TEST = 21, 12
SEGMENTER_ALONE = {"stages": "segmenter", "generated": 0}
METHODS = {
    "supervised": SEGMENTER_ALONE,
    "pseudo": SEGMENTER_ALONE | {"train#dataset#labelled": 1, "train#dataset#scans": 1},
    "mld": {},
}


def eyes(seed: int, count: int, styles: list[str]) -> list[SimulatedScan]:
    thicknesses = np.random.default_rng(seed).uniform(150, 420, count)
    return [
        simulate_scan(seed + index, SHAPE, SPACING_MM, style, thickness)
        for index, (thickness, style) in enumerate(zip(thicknesses, cycle(styles), strict=False))
    ]


def train_and_score(data: Path, settings: dict, test: list[SimulatedScan]) -> np.ndarray:
    """Dice in percent, HD95 in micrometres and CCR, for each test eye."""
    with tempfile.TemporaryDirectory() as folder:
        bundle = copy_bundle("choroid", folder)
        settings = settings | {"dataset_dir": data, "from_scratch": True, "simulated": 0}
        build(load_config(bundle, "train.json", settings), "training")
        masks = [segment("choroid", eye.image.T, spacing=SPACING_MM, bundle=bundle).mask.T for eye in test]
    scores = [
        score_pair(mask, eye.vessels, SPACING_MM, ["dice", "hd95", "ccr"])
        for mask, eye in zip(masks, test, strict=True)
    ]
    return np.array([list(score.values()) for score in scores]) * (100, 1000, 1)


def main(options: argparse.Namespace) -> None:
    first, others = 1000 * options.seed, [style for style in STYLES if style != options.style]
    labelled = eyes(first, max(*options.labelled, options.runs), [options.style])
    test = eyes(first + 200, TEST, others)
    print("| Labelled | Method | Dice | HD95, µm | CCR | Dice of each run |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        unlabelled = Path(folder, "unlabelled")
        for index, eye in enumerate(eyes(first + 100, UNLABELLED, others)):
            write_case(Path(folder), f"eye_{index}", SPACING_MM, unlabelled=eye.image)
        for count in options.labelled:
            # Much depends on which volume is the labelled one, so there is a run for each of several.
            runs = [Path(folder, f"{count}_{run}") for run in range(min(options.runs, len(labelled) // count))]
            for run, data in enumerate(runs):
                shutil.copytree(unlabelled, data / "unlabelled")
                for index, eye in enumerate(labelled[run * count :][:count]):
                    write_case(data, f"labelled_{index}", SPACING_MM, images=eye.image, labels=eye.vessels)
            for name in options.methods:
                settings = METHODS[name] | {"steps": options.steps, "seed": options.seed}
                scores = np.array([train_and_score(data, settings, test) for data in runs])
                cells = (f"{column.mean():.1f} ± {column.std():.1f} |" for column in scores.T)
                each = ", ".join(f"{dice:.1f}" for dice in scores[..., 0].mean(axis=1))
                print(f"| {count} | {name} |", *cells, each, "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, nargs="+", default=[1, 5])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--style", choices=STYLES, default="spectral_averaged", help="of the labelled volumes")
    parser.add_argument("--runs", type=int, default=3, help="at most, each with other labelled volumes")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=1)
    main(parser.parse_args())
