"""Time CCR against three SciPy labellings and HD95 against MONAI's, on an OCT-sized pair of masks."""

import argparse
import time

import numpy as np
import torch
from monai.metrics import compute_hausdorff_distance
from scipy import ndimage

from vessel_monai.metrics import score_pair

SPACING = (0.015, 0.003125, 0.015)


def choroid_like_pair(shape):
    """Two segmentations, at about 0.85 Dice, of winding vessels in a curved layer that is 80 voxels thick."""
    torch.manual_seed(0)

    def field(cell):
        coarse = torch.randn(1, 1, *[size // step + 2 for size, step in zip(shape, cell, strict=True)])
        return torch.nn.functional.interpolate(coarse, shape, mode="trilinear")[0, 0].numpy()

    across, between = np.meshgrid(np.linspace(-1, 1, shape[0]), np.linspace(-1, 1, shape[2]), indexing="ij")
    depth = np.arange(shape[1])[:, None] - (0.6 * shape[1] - 30 * (across**2 + between**2)).astype(int)[:, None]
    layer = (depth >= 0) & (depth < 80)
    vessels = field((6, 20, 14))
    return layer & (vessels + 0.5 * field((3, 10, 4)) > 0.05), layer & (vessels > 0.05)


def scipy_ccr(prediction, label):
    masks = (prediction & label, prediction | label, label)
    both, either, labelled = (ndimage.label(mask, np.ones((3, 3, 3)))[1] for mask in masks)
    return (abs(both - labelled) + abs(either - labelled)) / labelled


def monai_hd95(prediction, label):
    batch = [torch.from_numpy(mask)[None, None] for mask in (prediction, label)]
    return compute_hausdorff_distance(*batch, include_background=True, percentile=95, spacing=SPACING).item()


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=(400, 640, 400))
    pair = choroid_like_pair(tuple(parser.parse_args().shape))
    print(f"Dice of the pair: {score_pair(*pair, metrics=['dice'])['dice']:.3f}. Times are processor seconds.")
    for name, baseline in (("ccr", scipy_ccr), ("hd95", monai_hd95)):
        expected, slow = timed(baseline, *pair)
        scores, fast = timed(score_pair, *pair, SPACING, [name])
        print(
            f"{name}: {scores[name]:.6f} in {fast:.2f} s; {baseline.__name__} {expected:.6f} in {slow:.2f} s; "
            f"{slow / fast:.1f}x"
        )
        if not np.isclose(scores[name], expected, rtol=1e-5):
            raise SystemExit(f"{name} differs from its baseline")


if __name__ == "__main__":
    main()
