"""How far generated angiograms lie from real ones, as a Fréchet distance: path B's pictures beside plain composites."""

from pathlib import Path

import numpy as np
from darl_scoring import parser_with_data, print_heading, print_row, read_pairs
from frechet import frechet_distance

from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build, load_config


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--count", type=int, default=48, help="pictures in each set")
    parser.add_argument("--bundle", type=Path, default=bundle_path("angio"), help="in place of the shipped one")
    options = parser.parse_args()
    settings = {"dataset_dir": options.data / "angio/unlabelled"}
    generator = build(load_config(options.bundle, "samples.json", settings), "generator")
    rng = np.random.default_rng(0)
    composites = [generator.compose(index, rng) for index in range(options.count)]
    scans = [generator.library.draw(["run", "still"], index, rng) for index in range(2 * options.count)]
    trained_on = [scan.frames[scan.interest.argmax()] for scan in scans]
    xcad = [image for image, _ in read_pairs(options.data, "XCAD", options.split)][: options.count]
    sets = {
        "Plain composites": [composite.image for composite in composites],
        "Path B": [generator.refine(composite, rng) for composite in composites],
        "Another draw of training frames": trained_on[1::2],
    }
    print_heading("Pictures", "To training frames", "To XCAD")
    for title, pictures in sets.items():
        print_row(title, *(frechet_distance(pictures, real) for real in (trained_on[::2], xcad)))


if __name__ == "__main__":
    main()
