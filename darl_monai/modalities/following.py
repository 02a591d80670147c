"""Following known dark lines through their small movements in a run, by Lucas and Kanade's method."""

import torch
from torch.nn import functional as F

from darl_monai.networks.contrast import box_blur

_SHRINK = 4
# In shrunken pixels.
_CELL, _FARTHEST = 8, 2
_ITERATIONS = 2
# A straight line says nothing of a movement along it.
_DAMPING = 0.1


class LineFollower:
    """Moves `depth`, the (1, 1, row, column) dip that the lines make in the logarithm, onto each frame's lines."""

    def __init__(self, depth: torch.Tensor) -> None:
        self.depth = depth
        self.pattern = _lines_alone(-_shrunken(depth))
        self.slopes = torch.cat(torch.gradient(self.pattern, dim=(3, 2)), dim=1)
        moments = _in_cells(self.slopes * self.slopes.transpose(0, 1))
        damping = _DAMPING * (moments[0, 0] + moments[1, 1]) + 1e-8
        self.inverse = torch.linalg.inv(moments.permute(2, 3, 0, 1) + torch.diag_embed(torch.stack([damping] * 2, -1)))

    def __call__(self, grey: torch.Tensor) -> torch.Tensor:
        seen = _lines_alone(relative_logarithm(_shrunken(grey)))
        movement = grey.new_zeros(len(grey), *self.inverse.shape[:2], 2)
        for _ in range(_ITERATIONS):
            pull = _in_cells(self.slopes * (_sampled(seen, movement) - self.pattern))
            movement = (movement - torch.einsum("rcij,njrc->nrci", self.inverse, pull)).clamp(-_FARTHEST, _FARTHEST)
        return _sampled(self.depth.expand_as(grey), -_SHRINK * movement)


def relative_logarithm(grey: torch.Tensor) -> torch.Tensor:
    """The same for any exposure, and finite where a picture is black."""
    return torch.log(grey / (grey.mean(dim=(2, 3), keepdim=True) + 1e-12) + 0.02)


def _shrunken(pictures: torch.Tensor) -> torch.Tensor:
    return F.avg_pool2d(pictures, _SHRINK)


def _lines_alone(pictures: torch.Tensor) -> torch.Tensor:
    return pictures - box_blur(pictures, 5)


def _in_cells(pictures: torch.Tensor) -> torch.Tensor:
    """Means over each cell and its neighbours, in two cells or more each way."""
    rows, columns = (max(2, side // _CELL) for side in pictures.shape[2:])
    return box_blur(F.adaptive_avg_pool2d(pictures, (rows, columns)), 3)


def _sampled(pictures: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """The pictures at each pixel plus its offset. `offsets` are (picture, cell row, cell column, across and down)."""
    rows, columns = pictures.shape[2:]
    same = torch.eye(2, 3, device=pictures.device)[None]
    places = F.affine_grid(same, [1, 1, *offsets.shape[1:3]], align_corners=True)
    places = places + offsets * offsets.new_tensor([2 / (columns - 1), 2 / (rows - 1)])
    grid = F.interpolate(places.movedim(-1, 1).contiguous(), (rows, columns), mode="bilinear", align_corners=True)
    return F.grid_sample(pictures, grid.movedim(1, -1), padding_mode="border", align_corners=True)
