"""Where a frame is blacked out by shutters or a round field, found with no trip to the host."""

import torch
from torch.nn import functional as F


def open_field(image: torch.Tensor, blocks: torch.Tensor) -> torch.Tensor:
    """0 for each 8×8 cell that lies in or beside a black surround, and otherwise 1. `blocks` are 4×4 means.

    The field is convex, so from a cell outside it all is black as far as one of the picture's corners. That does not
    hold for a vessel, however dark.
    """
    darkest, mean = blocks.amin(dim=(2, 3), keepdim=True), blocks.mean(dim=(2, 3), keepdim=True)
    # A shutter need not be stored as 0, but unlike dark anatomy it has hardly any grey above its darkest.
    level = torch.minimum(darkest + 0.012 * (mean - darkest), 0.35 * mean)
    lit = (F.avg_pool2d((image[:, :, ::2, ::2] >= level).float(), 4, ceil_mode=True) > 0.5).float()
    # Lettering on the surround is too thin to outlast this opening.
    lit = _grown(-_grown(-lit))
    above = lit.cumsum(2)
    fewest = torch.minimum(_lesser_side(above), _lesser_side(above[:, :, -1:] - above + lit))
    return 1 - _grown((fewest == 0).float())


def _grown(mask: torch.Tensor) -> torch.Tensor:
    return F.max_pool2d(mask, 3, stride=1, padding=1)


def _lesser_side(counts: torch.Tensor) -> torch.Tensor:
    """The smaller of a row's sums from each entry to its left end and to its right end."""
    left = counts.cumsum(3)
    return torch.minimum(left, left[:, :, :, -1:] - left + counts)
