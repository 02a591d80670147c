"""What training adds to the shipped angiography weights: from a few labels, and from a site's own images."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from darl_scoring import Pairs, as_bytes, mean_dice, parser_with_data, print_heading, print_row, read_pairs, segmenter
from PIL import Image
from scipy import ndimage

from vessel_monai.io import find_images
from vessel_monai.training.adapting import train_bundle
from vessel_monai.training.publishing import read_history

PARTS = ("labels", "familiar", "unfamiliar")


def as_unfamiliar_site(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A simulated system whose anti-scatter grid leaves moiré bands of a vessel's width."""
    rows, columns = np.indices(image.shape)
    wander = 12 * ndimage.zoom(rng.standard_normal((4, 4)), np.divide(image.shape, 4), order=3)
    bands = np.cos(2 * np.pi * (0.94 * columns + 0.34 * rows + wander) / rng.uniform(24, 32))
    return as_bytes(image * (1 - 0.16 * bands.clip(0) ** 2))


def write_site(source: Path, folder: Path) -> Path:
    rng = np.random.default_rng(0)
    for path in find_images(source):
        copy = folder / path.relative_to(source).with_suffix(".png")
        copy.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(as_unfamiliar_site(np.array(Image.open(path).convert("L")), rng)).save(copy, compress_level=1)
    return folder


def compare(title: str, data: Path, pairs: Pairs, output: Path, minutes: float, start: Path | None) -> None:
    train_bundle("angio", data, output, bundle=start, minutes=minutes, resume=True)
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
    options = parser.parse_args()
    unlabelled, xcad = options.data / "angio/unlabelled", read_pairs(options.data, "XCAD", options.split)
    print_heading("Training data", "Minutes", "Steps", "XCAD Dice before", "After")
    with tempfile.TemporaryDirectory() as temporary:
        for part in options.parts:
            run = ((options.keep or Path(temporary)) / part, options.minutes, options.bundle)
            if part == "labels":
                compare("XCAD's labelled val pairs", options.data / "angio/xcad/val", xcad, *run)
            elif part == "familiar":
                images = shutil.copytree(options.data / "angio/xcad/val/images", Path(temporary, "xcad"))
                compare("XCAD's val images, without their labels", images, xcad, *run)
            else:
                rng = np.random.default_rng(1)
                pairs = [(as_unfamiliar_site(image, rng), label) for image, label in xcad]
                compare("A simulated site with moiré", write_site(unlabelled, Path(temporary, "site")), pairs, *run)


if __name__ == "__main__":
    main()
