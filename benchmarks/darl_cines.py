"""The angiography bundle on cines, with and without lifting their still lines: steadiness, and simulated wires."""

import argparse
from pathlib import Path

import numpy as np
from darl_adapting import with_wires
from darl_scoring import Segmenter, as_bytes, dice, print_heading, print_row, segmenter
from scipy import ndimage
from skimage.registration import optical_flow_ilk
from skimage.transform import warp

from darl_monai.modalities.precontrast import count_precontrast
from vessel_monai.io import find_images, read_scan

SWAYS = (0, 3, 10)


def steadiness(frames: np.ndarray, masks: np.ndarray) -> list[object]:
    """The Dice between neighbouring masks is taken once optical flow has taken the heart's motion out."""
    area, grid = masks.mean(axis=(1, 2)), np.indices(frames.shape[1:])
    filled = np.flatnonzero(area[:-1] > area.max() / 2)
    agreement = []
    for index in filled:
        flow = optical_flow_ilk(frames[index] / frames.max(), frames[index + 1] / frames.max(), radius=15, num_warp=3)
        agreement.append(dice(warp(masks[index + 1].astype(float), grid + flow) > 0.5, masks[index]))
    change = np.abs(np.diff(area))[filled] / area[filled]
    return [f"{area[: count_precontrast(frames)].mean():.3%}", len(filled), np.mean(agreement), f"{change.mean():.1%}"]


def under_wires(frames: np.ndarray, seed: int, sway: float) -> np.ndarray:
    """The wires rise and fall by `sway` pixels each way, in about one breath."""
    wires = with_wires(np.full(frames.shape[1:], 255), np.random.default_rng(seed)) / 255
    heights = sway * np.sin(np.linspace(0, 5, len(frames)) + seed)
    return as_bytes(frames * [ndimage.shift(wires, (height, 0), order=1, mode="nearest") for height in heights])


def wire_rows(runs: list[np.ndarray], alone: Segmenter, lifted: Segmenter) -> None:
    """The reference is the mask of the run's second half without wires, each frame segmented alone."""
    scores = {sway: [] for sway in SWAYS}
    for seed, frames in enumerate(runs):
        late = slice(len(frames) // 2, None)
        reference = alone(frames[late])
        for sway in SWAYS:
            wired = under_wires(frames, seed, sway)
            scores[sway].append([dice(masks, reference) for masks in (alone(wired[late]), lifted(wired)[late])])
    for sway, table in scores.items():
        print_row(sway, len(runs), *np.mean(table, axis=0), np.diff(table).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public sets, laid out as docs/accuracy.md says")
    parser.add_argument("--bundle", type=Path, help="a bundle's folder, in place of the shipped one")
    options = parser.parse_args()
    alone, lifted = (segmenter("angio", options.bundle, lift_still_lines=lift) for lift in (False, True))
    cine = np.asarray(read_scan(options.data / "formats/xa_cine.dcm"))[0].T
    print_heading("Still lines", "Marked before the dye", "Filled frames", "Dice with the next", "Change of area")
    for title, segment in (("Left in", alone), ("Lifted", lifted)):
        print_row(title, *steadiness(cine, segment(cine)))
    folders = sorted((options.data / "angio/unlabelled/runs").iterdir())
    runs = [np.asarray(read_scan(find_images(folder)))[0].T for folder in folders]
    print_heading("Sway, px", "Runs", "Dice, left in", "Lifted", "Least gain in a run")
    wire_rows([frames for frames in runs if count_precontrast(frames)], alone, lifted)


if __name__ == "__main__":
    main()
