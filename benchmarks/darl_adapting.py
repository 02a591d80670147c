"""What training adds to the shipped angiography weights: from a few labels, and from a site's own images."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from darl_scoring import Pairs, as_bytes, mean_dice, parser_with_data, print_heading, print_row, read_pairs, segmenter
from PIL import Image
from scipy import ndimage

from vessel_monai.io import find_images
from vessel_monai.training.adapting import train_bundle
from vessel_monai.training.publishing import read_history


def with_moire(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A simulated system whose anti-scatter grid leaves moiré bands of a vessel's width."""
    rows, columns = np.indices(image.shape)
    wander = 12 * ndimage.zoom(rng.standard_normal((4, 4)), np.divide(image.shape, 4), order=3)
    bands = np.cos(2 * np.pi * (0.94 * columns + 0.34 * rows + wander) / rng.uniform(24, 32))
    return as_bytes(image * (1 - 0.16 * bands.clip(0) ** 2))


def with_wires(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A simulated bypass clinic, whose patients have a row of wire loops around the breastbone."""
    wires = np.zeros(image.shape, np.uint8)
    column, slant = rng.uniform(0.2, 0.8) * image.shape[1], rng.uniform(-0.3, 0.3)
    for row in np.arange(rng.uniform(0, 70), len(image), rng.uniform(60, 90)):
        loop = (column + slant * row, row), (rng.uniform(90, 150), rng.uniform(35, 80)), rng.normal(0, 25)
        cv2.ellipse(wires, loop, 255, 5, cv2.LINE_AA)
    return as_bytes(image * (1 - rng.uniform(0.25, 0.4) * ndimage.gaussian_filter(wires / 255, 1.2)))


SITES = {"moire": with_moire, "wires": with_wires}
PARTS = ("labels", "familiar", *SITES)


def write_site(source: Path, folder: Path, look: Callable[..., np.ndarray]) -> Path:
    rng = np.random.default_rng(0)
    for path in find_images(source):
        copy = folder / path.relative_to(source).with_suffix(".png")
        copy.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(look(np.array(Image.open(path).convert("L")), rng)).save(copy, compress_level=1)
    return folder


def compare(
    title: str, data: Path, pairs: Pairs, output: Path, minutes: float, start: Path | None, **settings: float
) -> None:
    train_bundle("angio", data, output, bundle=start, minutes=minutes, resume=True, **settings)
    steps = read_history(output)[-1]["stages"]["darl"]["steps"]
    print_row(
        title, f"{minutes:g}", steps, *(mean_dice(segmenter("angio", bundle), pairs) for bundle in (start, output))
    )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--bundle", type=Path, help="a bundle's folder, in place of the shipped one")
    parser.add_argument("--keep", type=Path, help="a folder for the trained bundles, from which a rerun goes on")
    parser.add_argument("--shape-weight", type=float, help="in place of the bundle's; 0 leaves the discriminator out")
    options = parser.parse_args()
    settings = {} if options.shape_weight is None else {"shape_weight": options.shape_weight}
    unlabelled, xcad = options.data / "angio/unlabelled", read_pairs(options.data, "XCAD", options.split)
    print_heading("Training data", "Minutes", "Steps", "XCAD Dice before", "After")
    with tempfile.TemporaryDirectory() as temporary:
        for part in options.parts:
            run = ((options.keep or Path(temporary)) / part, options.minutes, options.bundle)
            if part == "labels":
                compare("XCAD's labelled val pairs", options.data / "angio/xcad/val", xcad, *run, **settings)
            elif part == "familiar":
                images = shutil.copytree(options.data / "angio/xcad/val/images", Path(temporary, "xcad"))
                compare("XCAD's val images, without their labels", images, xcad, *run, **settings)
            else:
                rng = np.random.default_rng(1)
                pairs = [(SITES[part](image, rng), label) for image, label in xcad]
                site = write_site(unlabelled, Path(temporary, f"{part}_site"), SITES[part])
                compare(f"A simulated site: {part}", site, pairs, *run, **settings)


if __name__ == "__main__":
    main()
