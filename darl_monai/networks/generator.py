"""DARL's generation module (Table 5 of the paper), which segments without a mask and paints with one."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm


class SwitchableSpade(nn.Module):
    """Equations 5 and 6: SPADE when a layout is given, and instance norm otherwise.

    MONAI's SPADE block normalises its own gain and shift, which the paper's does not.
    """

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        # One channel a group is instance norm, and keeps the channels-last order.
        self.without_layout = nn.GroupNorm(channels, channels)
        self.gain_and_shift = nn.Sequential(
            nn.Conv2d(2, hidden, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden, 2 * channels, 3, padding=1)
        )

    def forward(self, features: torch.Tensor, layout: torch.Tensor | None) -> torch.Tensor:
        if layout is None:
            return self.without_layout(features)
        gain, shift = self.gain_and_shift(F.interpolate(layout, size=features.shape[2:])).chunk(2, dim=1)
        return F.group_norm(features, features.shape[1]) * (1 + gain) + shift


class SpadeBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, hidden: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(SwitchableSpade(channels, hidden) for channels in (in_channels, out_channels))
        self.convolutions = nn.ModuleList(
            spectral_norm(nn.Conv2d(channels, out_channels, 3, padding=1)) for channels in (in_channels, out_channels)
        )
        self.narrows = in_channels != out_channels
        if self.narrows:
            self.shortcut_norm = SwitchableSpade(in_channels, hidden)
            self.shortcut = spectral_norm(nn.Conv2d(in_channels, out_channels, 1, bias=False))

    def forward(self, features: torch.Tensor, layout: torch.Tensor | None) -> torch.Tensor:
        shortcut = self.shortcut(self.shortcut_norm(features, layout)) if self.narrows else features
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            features = convolution(F.leaky_relu(norm(features, layout), 0.2))
        return shortcut + features


class Generator(nn.Module):
    """From a noisy image and its predicted noise to a mask or, given a mask, to an angiogram.

    Takes values from -1 to 1. The output is left for the caller's tanh, so that a loss can use it as logits.

    Args:
        width: channels at full resolution.
        spade_width: hidden channels of each S-SPADE layer.
    """

    def __init__(self, width: int, spade_width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential()
        for in_channels, out_channels, kernel, stride in (
            (2, width, 7, 1),
            (width, 2 * width, 3, 2),
            (2 * width, 4 * width, 3, 2),
        ):
            self.encoder.append(nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False))
            self.encoder.extend([nn.GroupNorm(out_channels, out_channels, affine=False), nn.ReLU()])
        self.middle = nn.ModuleList(SpadeBlock(4 * width, 4 * width, spade_width) for _ in range(2))
        self.up = nn.ModuleList(SpadeBlock(2 * out, out, spade_width) for out in (2 * width, width))
        self.head = nn.Conv2d(width, 1, 7, padding=3)

    def forward(self, noisy_and_noise: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        layout = None if mask is None else torch.cat([1 - mask, 1 + mask], dim=1) / 2
        features = self.encoder(noisy_and_noise)
        for block in self.middle:
            features = block(features, layout)
        for block in self.up:
            features = block(F.interpolate(features, scale_factor=2.0), layout)
        return self.head(features)
