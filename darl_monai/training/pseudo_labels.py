"""Targets for real pictures from a teacher's logits, with no trip to the host."""

import torch
from torch.nn import functional as F

_CELL = 8


def pseudo_label(logits: torch.Tensor, threshold: float, shortest_tree: int) -> torch.Tensor:
    """Sharpened probabilities, kept only on pieces that span `shortest_tree` pixels. Sides are multiples of 8."""
    level = logits.float() - torch.tensor(threshold).logit().item()
    cells = F.max_pool2d(level, _CELL) > 0
    kept = spans_at_least(cells, shortest_tree // _CELL)
    return torch.sigmoid(2 * level) * F.interpolate(kept.float(), scale_factor=float(_CELL))


def spans_at_least(mask: torch.Tensor, length: int) -> torch.Tensor:
    """The parts of a (batch, 1, rows, columns) mask that run on for `length` pixels along an axis.

    Each pixel learns the extreme coordinates of its piece from its neighbours, over twice that length of path.
    """
    rows, columns = mask.shape[2:]
    down, across = torch.meshgrid(*(torch.arange(side, device=mask.device) for side in (rows, columns)), indexing="ij")
    present = mask.float()
    reach = torch.stack([down + 1, across + 1, rows - down, columns - across]) * present
    for _ in range(2 * length):
        reach = F.max_pool2d(reach, 3, stride=1, padding=1) * present
    return torch.maximum(reach[:, :1] + reach[:, 2:3] - rows, reach[:, 1:2] + reach[:, 3:] - columns) >= length
