"""Writes the model-labelled frames on which the angiography bundle ends its training.

Each mask is a self-trained bundle's, corrected within the boxes of angio_corrections.json. A vision-language model
chose those from overlays; no person drew or checked one. A box is left, top, right and bottom, in the frame's pixels.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from darl_monai.modalities import Angiography
from darl_monai.modalities.precontrast import count_precontrast
from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.networks.turning import both_ways_up
from vessel_monai.bundles import read_config
from vessel_monai.inference.predictors import for_inference, weights_path
from vessel_monai.io import find_images
from vessel_monai.weights import load_weights

CORRECTIONS = Path(__file__).with_name("angio_corrections.json")
CERTAIN, LINKED = 9, -1.4
SMALLEST_PIECE = 500
WIDER_THAN_VESSELS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (23, 23))


def read_grey(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("L"))


def write_grey(picture: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def mean_logits(network: torch.nn.Module, picture: np.ndarray) -> np.ndarray:
    """Over four orientations."""
    whole = torch.from_numpy(picture).float()[None, None]
    framing = Angiography().frame(whole)
    grey = whole[:, :, framing.rows, framing.columns]
    logits = np.full(picture.shape, -CERTAIN, np.float32)
    logits[framing.rows, framing.columns] = (both_ways_up(network, grey) + both_ways_up(network, grey.mT).mT)[0, 0] / 2
    return logits


def corrected_mask(picture: np.ndarray, logits: np.ndarray, boxes: dict[str, list[list[int]]]) -> np.ndarray:
    """`erase` boxes hold catheters and bone. In a `fill` box, the darkest line is a vessel that was missed."""
    logits = logits.copy()
    for left, top, right, bottom in boxes.get("erase", ()):
        logits[top:bottom, left:right] = -CERTAIN
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.5)
    lines = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, WIDER_THAN_VESSELS)
    for left, top, right, bottom in boxes.get("fill", ()):
        darkness = lines[top:bottom, left:right]
        logits[top:bottom, left:right][darkness > 0.55 * np.percentile(darkness, 95)] = CERTAIN
    count, pieces = cv2.connectedComponents((logits > LINKED).view(np.uint8))
    return (logits > 0) & (np.bincount(pieces[logits > 0], minlength=count) >= SMALLEST_PIECE)[pieces]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unlabelled", type=Path, help="with nj/ and runs/, as the model card says")
    parser.add_argument("output", type=Path)
    parser.add_argument("--bundle", type=Path, required=True, help="whose masks are corrected")
    options = parser.parse_args()
    sizes = read_config(options.bundle, "inference.json")["network_def"]
    network = VesselSegmenter(sizes["widths"], sizes["depths"], sizes["shuffle"])
    for_inference(load_weights(network, weights_path(options.bundle)))
    for number, (name, boxes) in enumerate(json.loads(CORRECTIONS.read_text()).items()):
        picture = read_grey(options.unlabelled / name)
        mask = corrected_mask(picture, mean_logits(network, picture), boxes)
        write_grey(picture, options.output / f"images/{number}.png")
        write_grey(mask.astype(np.uint8) * 255, options.output / f"labels/{number}.png")
    for run in sorted((options.unlabelled / "runs").iterdir()):
        frames = np.stack([read_grey(path) for path in find_images(run)])
        for number, frame in enumerate(frames[: count_precontrast(frames)][:2]):
            write_grey(frame, options.output / f"backgrounds/{run.name}_{number}.png")


if __name__ == "__main__":
    main()
