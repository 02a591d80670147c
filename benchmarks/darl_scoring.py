"""Scoring a bundle on the labelled sets, for the other DARL benchmarks."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import vessel_monai
from vessel_monai.io import find_images, label_name, read_label, strip_extension
from vessel_monai.metrics import score_pair

SETS = {"XCAD": "angio/xcad", "DCA1": "angio/dca1", "STARE": "fundus/stare", "CHASE_DB1": "fundus/chase"}
Pairs = list[tuple[np.ndarray, np.ndarray]]
Segmenter = Callable[[np.ndarray], np.ndarray]


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the public sets, laid out as docs/accuracy.md says")
    parser.add_argument("--split", choices=("val", "test"), default="test", help="choose on val, and report on test")
    return parser


def read_pairs(data: Path, name: str, split: str) -> Pairs:
    """Images and labels, as (row, column[, RGB]) arrays."""
    folder = data / SETS[name] / split
    labels = {label_name(path.name): path for path in find_images(folder / "labels")}
    return [
        (
            np.array(Image.open(path).convert("RGB" if SETS[name].startswith("fundus") else "L")),
            np.asarray(read_label(labels[strip_extension(path.name)]))[0].T > 0,
        )
        for path in find_images(folder / "images")
    ]


def with_noise(pairs: Pairs, sigma: float) -> Pairs:
    """Gaussian noise in grey levels, clipped to 8 bits."""
    rng = np.random.default_rng(0)
    return [(as_bytes(image + rng.normal(0, sigma, image.shape)), label) for image, label in pairs]


def as_bytes(image: np.ndarray) -> np.ndarray:
    return image.round().clip(0, 255).astype(np.uint8)


def segmenter(kind: str, bundle: Path | None = None, **settings: object) -> Segmenter:
    return lambda image: vessel_monai.segment(kind, image, bundle=bundle, **settings).mask


def scores(segment: Segmenter, pairs: Pairs, metrics: Sequence[str]) -> np.ndarray:
    """A row for each image, and a column for each metric."""
    cases = [score_pair(segment(image), label, metrics=metrics) for image, label in pairs]
    return np.array([[case[metric] for metric in metrics] for case in cases])


def dice(mask: np.ndarray, label: np.ndarray) -> float:
    return score_pair(mask, label, metrics=["dice"])["dice"]


def mean_dice(segment: Segmenter, pairs: Pairs) -> float:
    return float(np.mean([dice(segment(image), label) for image, label in pairs]))


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
