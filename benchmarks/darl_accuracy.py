"""The DARL bundles on labelled public sets, with noise and across organs, beside Frangi's filter."""

from functools import partial
from pathlib import Path

import numpy as np
from darl_scoring import (
    SETS,
    Pairs,
    Segmenter,
    mean_dice,
    parser_with_data,
    print_heading,
    print_row,
    read_pairs,
    scores,
    segmenter,
    with_noise,
)
from scipy import ndimage
from skimage.filters import frangi

from vessel_monai.measure.field_of_view import field_of_view

METRICS = ("dice", "iou", "precision", "recall", "cldice", "ccr_intersection", "ccr_union")
NOISE_LEVELS = (10, 25, 50)
PARTS = ("sets", "frangi")
FRANGI_RIM = 0.02


def green(image: np.ndarray) -> np.ndarray:
    return image[..., 1] if image.ndim == 3 else image


def vesselness(image: np.ndarray, fundus: bool) -> np.ndarray:
    """Frangi's filter at five scales that follow the image's size, without the response to the field's edge."""
    side = max(image.shape)
    sigmas = np.array([1, 1.5, 2, 3, 4]) * side / 700 if fundus else np.array([2, 3, 4, 6, 8]) * side / 512
    field = field_of_view(np.moveaxis(image, -1, 0)) if fundus else np.ones(image.shape, bool)
    inside = ndimage.distance_transform_edt(np.pad(field, 1))[1:-1, 1:-1] > FRANGI_RIM * side
    grey = np.log(green(image).astype(np.float32) + 20)
    grey /= grey[inside].std()
    # scikit-image leaves out the factor of σ² that makes scales comparable.
    return np.max([frangi(grey * sigma**2, [sigma], gamma=0.4) for sigma in sigmas], axis=0) * inside


def tuned_frangi(val: Pairs, fundus: bool) -> Segmenter:
    responses = [(vesselness(image, fundus), label) for image, label in val]
    level = max(np.geomspace(0.002, 0.7, 30), key=lambda level: mean_dice(partial(np.less, level), responses))
    return lambda image: vesselness(image, fundus) > level


def in_round_field(pairs: Pairs) -> Pairs:
    """As an image intensifier would show them: black outside the largest circle."""
    side = len(pairs[0][0])
    field = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) < side / 2
    return [(image * field, label & field) for image, label in pairs]


def show(title: str, segment: Segmenter, pairs: Pairs) -> None:
    table = scores(segment, pairs, METRICS)
    means = table.mean(axis=0).tolist()
    print_row(
        title,
        len(pairs),
        f"{means[0]:.3f} ± {table[:, 0].std():.3f}",
        *means[1:-2],
        "{:.1f} + {:.1f}".format(*means[-2:]),
    )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    for kind in ("angio", "fundus"):
        parser.add_argument(f"--{kind}", type=Path, help="a bundle's folder, in place of the shipped one")
    options = parser.parse_args()
    angio, fundus = segmenter("angio", options.angio), segmenter("fundus", options.fundus)
    sets = {name: read_pairs(options.data, name, options.split) for name in SETS}
    retinal = [name for name, folder in SETS.items() if folder.startswith("fundus")]
    print_heading("Set", "Images", "Dice", "IoU", "Precision", "Recall", "clDice", "CCR's two terms")
    if "sets" in options.parts:
        for name, pairs in sets.items():
            show(name, fundus if name in retinal else angio, pairs)
        for sigma in NOISE_LEVELS:
            show(f"XCAD, noise σ = {sigma}", angio, with_noise(sets["XCAD"], sigma))
        show("XCAD, in a round black field", angio, in_round_field(sets["XCAD"]))
        for name in retinal:
            show(f"{name}, angiography bundle", lambda image: angio(green(image)), sets[name])
    if "frangi" in options.parts:
        for name, pairs in sets.items():
            show(f"{name}, Frangi", tuned_frangi(read_pairs(options.data, name, "val"), name in retinal), pairs)


if __name__ == "__main__":
    main()
