"""Intensity scaling that makes frames from different systems comparable."""

import torch
from torch import nn
from torch.nn import functional as F

from darl_monai.networks.shutters import open_field


class LocalContrast(nn.Module):
    """Log intensity minus its wide blur, over a robust measure of the anatomy's contrast.

    Takes intensities of 0 or more. The result does not depend on their unit, and mostly lies within -1 and 1.
    It is 0 on a black surround, whose edge would otherwise set the scale and hide faint vessels.
    """

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        grey = F.avg_pool2d(image, 4)
        # Never quite 0, so that a mean exists everywhere.
        cells = open_field(image, grey).clamp(min=1e-6)
        field = _repeated(cells, 2.0, grey)
        log_image = torch.log(image / (_mean(grey, field) + 1e-12) + 0.15)
        # Blocks average the noise away, so that it does not set the scale.
        blocks = F.avg_pool2d(log_image, 4)
        wide = _wide_blur(blocks * field) / _wide_blur(field)
        detail = blocks - _enlarged(wide, blocks)
        scale = _mean((detail.abs() + 1e-4).sqrt(), field).square() + 0.004
        contrast = (log_image - _enlarged(wide, image)) * _repeated(cells / (8 * scale), 8.0, image)
        return contrast * torch.rsqrt(1 + contrast.square() / 4)


def box_blur(pictures: torch.Tensor, side: int) -> torch.Tensor:
    return F.avg_pool2d(pictures, side, stride=1, padding=side // 2, count_include_pad=False)


def _mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum(dim=(2, 3), keepdim=True) / weights.sum(dim=(2, 3), keepdim=True)


def _wide_blur(blocks: torch.Tensor) -> torch.Tensor:
    wide = F.avg_pool2d(blocks, 2)
    for _ in range(2):
        wide = box_blur(wide, 7)
    return wide


def _enlarged(picture: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return F.interpolate(picture, size=like.shape[2:], mode="bilinear")


def _repeated(cells: torch.Tensor, times: float, like: torch.Tensor) -> torch.Tensor:
    return F.interpolate(cells, scale_factor=times)[:, :, : like.shape[2], : like.shape[3]]
