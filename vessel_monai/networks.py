"""The small, fast 2D U-Net that the bundles segment with."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F


def _convolution(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = _convolution(channels, channels)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        change = self.body(features)
        # Fresh memory is slow to touch, but a backward pass needs `change` as it is.
        return features + change if change.requires_grad else change.add_(features)


class _Up(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(in_channels, out_channels, 1)
        self.merge = _convolution(out_channels, out_channels)

    def forward(self, coarse: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return self.merge(F.interpolate(self.narrow(coarse), scale_factor=2.0).add_(skip))


class ShuffleUNet(nn.Module):
    """A U-Net that never works at full resolution: a strided stem folds pixels into channels, a shuffle unfolds them.

    Takes (batch, in_channels, X, Y) of any size and returns logits (batch, out_channels, X, Y).

    Args:
        in_channels: channels of the image.
        out_channels: channels of the logits.
        widths: channels at each level. Each level halves the resolution of the one before.
        depths: residual convolutions at each level. By default none at the first, two at the last and one between.
        shuffle: side of the pixel blocks at the first level; even.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        widths: Sequence[int] = (16, 32, 64, 96, 128),
        depths: Sequence[int] | None = None,
        shuffle: int = 2,
    ) -> None:
        super().__init__()
        if depths is None:
            depths = [0, *[1] * (len(widths) - 2), 2]
        self.multiple = shuffle * 2 ** (len(widths) - 1)
        entries = [_convolution(in_channels, widths[0], shuffle + 4, shuffle)]
        entries += [_convolution(finer, coarser, stride=2) for finer, coarser in pairwise(widths)]
        self.down = nn.ModuleList(
            nn.Sequential(entry, *(_Residual(width) for _ in range(depth)))
            for entry, width, depth in zip(entries, widths, depths, strict=True)
        )
        self.up = nn.ModuleList(_Up(widths[level], widths[level - 1]) for level in range(len(widths) - 1, 0, -1))
        self.head = nn.Sequential(
            nn.Conv2d(widths[0], out_channels * shuffle**2, 3, padding=1), nn.PixelShuffle(shuffle)
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        columns, rows = image.shape[2], image.shape[3]
        # No negative operand, since ONNX and Python disagree on its remainder.
        last = self.multiple - 1
        padding = [0, last - (rows + last) % self.multiple, 0, last - (columns + last) % self.multiple]
        features = F.pad(image, padding, mode="replicate")
        skips = []
        for level in self.down:
            features = level(features)
            skips.append(features)
        skips.pop()
        for level in self.up:
            features = level(features, skips.pop())
        return self.head(features)[:, :, :columns, :rows]
