"""Intensity scaling that makes frames from different systems comparable."""

import torch
from torch import nn
from torch.nn import functional as F


class LocalContrast(nn.Module):
    """Log intensity minus its wide blur, over a robust measure of the anatomy's contrast.

    Takes intensities of 0 or more. The result does not depend on their unit, and mostly lies within -1 and 1.
    """

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        log_image = torch.log(image / (image.mean(dim=(2, 3), keepdim=True) + 1e-12) + 0.15)
        # Blocks average the noise away, so that it does not set the scale.
        blocks = F.avg_pool2d(log_image, 4)
        wide = F.avg_pool2d(blocks, 2)
        for _ in range(2):
            wide = F.avg_pool2d(wide, 7, stride=1, padding=3, count_include_pad=False)
        detail = blocks - F.interpolate(wide, size=blocks.shape[2:], mode="bilinear")
        scale = (detail.abs() + 1e-4).sqrt().mean(dim=(2, 3), keepdim=True).square() + 0.004
        contrast = (log_image - F.interpolate(wide, size=image.shape[2:], mode="bilinear")) / (8 * scale)
        return contrast * torch.rsqrt(1 + contrast.square() / 4)
