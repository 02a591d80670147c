"""Following Bruch's membrane through whole B-scans, on a coarse grid."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import nn
from torch.nn import functional as F

from mld_monai.batches import run_batches
from mld_monai.networks import MEMBRANE, RETINA

ACROSS_UM, DOWN_UM = 60.0, 11.0
STEEPEST_ROWS = 5
BEND_COST = 0.3
LOWEST_LOG_PROBABILITY = -7.0
"""A floor, so that the path crosses an optic disc or a shadow on a straight line."""


@dataclass
class Trace:
    """By (B-scan, column): the membrane's row, the probability that it is there, and the retina's thickness in rows."""

    rows: np.ndarray
    confidence: np.ndarray
    retina_rows: np.ndarray


def trace_membrane(network: nn.Module, bscans: np.ndarray) -> Trace:
    """The likeliest unbroken path across each of the windowed `bscans`."""
    probabilities, retinas = [], []
    for logits in run_batches(network, lambda part: bscans[part, None], bscans.shape):
        probabilities.append(row_probabilities(logits[:, MEMBRANE]).cpu().numpy())
        retinas.append(logits[:, RETINA].sigmoid().sum(-1).cpu().numpy())
    probability = np.concatenate(probabilities)
    rows, confidence = refine(probability, best_paths(np.log(probability + np.exp(LOWEST_LOG_PROBABILITY).item())))
    return Trace(gaussian_filter1d(rows, 0.8, axis=1, mode="nearest"), confidence, np.concatenate(retinas))


def row_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """Where a surface lies in each column. What is missing from 1 is the probability that it lies in none."""
    return F.pad(logits.clamp(min=-30), (0, 1)).softmax(-1)[..., :-1]


def best_paths(score: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm, for all B-scans of a (B-scan, column, row) score at once."""
    count, columns, rows = score.shape
    moves = np.arange(-STEEPEST_ROWS, STEEPEST_ROWS + 1)
    costs = (BEND_COST * np.abs(moves)).astype(np.float32)
    total = np.pad(score.transpose(1, 0, 2), ((0, 0), (0, 0), (STEEPEST_ROWS,) * 2), constant_values=-np.inf)
    for column in range(1, columns):
        best = np.full((count, rows), -np.inf, np.float32)
        for start, cost in enumerate(costs):
            np.maximum(best, total[column - 1, :, start : start + rows] - cost, out=best)
        total[column, :, STEEPEST_ROWS:-STEEPEST_ROWS] += best
    path = np.empty((count, columns), np.intp)
    path[:, -1] = total[-1].argmax(1)
    for column in range(columns - 2, -1, -1):
        options = np.take_along_axis(total[column], path[:, column + 1, None] + moves, axis=1) - costs
        path[:, column] = path[:, column + 1] + moves[options.argmax(1)]
    return path - STEEPEST_ROWS


def refine(probability: np.ndarray, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the probability near `path`, and how much of it lies there."""
    offsets = np.arange(-3, 4)
    near = path[..., None] + offsets
    inside = near.clip(0, probability.shape[2] - 1)
    weights = np.take_along_axis(probability, inside, axis=2) * (near == inside)
    mass = weights.sum(2)
    return (path + weights @ offsets / (mass + 1e-3)).astype(np.float32), mass
