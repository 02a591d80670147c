"""The hierarchical label-to-image diffusion: f_u knows what scans look like, and f_l where their vessels go."""

from dataclasses import dataclass
from typing import Any

import torch
from monai.networks.schedulers import DDIMScheduler
from torch import nn
from torch.nn import functional as F

from mld_monai.networks import pad_to_multiple
from vessel_monai.networks import ShuffleUNet

STYLE_COLUMNS = 80
TEXTURE_PERSISTENCE_UM = 40.0
TEXTURE_FREQUENCY = 0.12
"""Cycles a pixel. Coarser patterns are tissue, which neighbouring B-scans share; finer ones are speckle."""


class TimedUNet(ShuffleUNet):
    """A `ShuffleUNet` that is called like MONAI's `DiffusionModelUNet`. It sees the step as one more channel."""

    def __init__(self, in_channels: int, out_channels: int, steps: int = 1000, **layout: Any) -> None:
        super().__init__(in_channels + 1, out_channels, **layout)
        self.steps = steps

    def forward(self, image: torch.Tensor, timesteps: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        time = (4 * timesteps / self.steps - 2).view(-1, 1, 1, 1).expand_as(image[:, :1])
        return super().forward(torch.cat([image, time], dim=1))


class UnlabelledDenoiser(nn.Module):
    """f_u. Returns its estimate and its last features.

    Args:
        body: maps (noisy image and conditions, timesteps) to `features` channels at full resolution.
        features: their number.
    """

    def __init__(self, body: nn.Module, features: int) -> None:
        super().__init__()
        self.body, self.head = body, nn.Conv2d(features, 1, 1)

    def forward(self, inputs: torch.Tensor, timesteps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.body(inputs, timesteps)
        return self.head(features), features


@dataclass
class LabelToImage:
    """Training losses and sampling for the two networks. Tensors are (batch, channel, column, row), on a band's grid.

    Attributes:
        unlabelled: f_u, on the noisy image, the region and, if `styled`, three channels of style.
        labelled: f_l, on f_u's features, the label and whether that is exact. It corrects f_u's estimate.
        scheduler: the noise schedule, and what the networks predict.
        styled: tell f_u how bright and how noisy each depth of a scan is, so that it can paint in that scan's style.
        sampling_steps: evaluations of both networks for one image.
        eta: 0 samples without fresh noise, and 1 as DDPM does.
        multiple: sides are padded to a multiple of this.
    """

    unlabelled: UnlabelledDenoiser
    labelled: nn.Module
    scheduler: DDIMScheduler
    styled: bool = True
    sampling_steps: int = 8
    eta: float = 0.0
    multiple: int = 8

    def __post_init__(self) -> None:
        self.scheduler.set_timesteps(self.sampling_steps)

    def unlabelled_loss(self, image: torch.Tensor, region: torch.Tensor) -> torch.Tensor:
        noisy, timesteps, target = self._add_noise(image)
        estimate, _ = self.unlabelled(torch.cat([noisy, self._conditions(image, region)], dim=1), timesteps)
        return F.mse_loss(estimate, target)

    def labelled_loss(
        self, image: torch.Tensor, region: torch.Tensor, label: torch.Tensor, exact: torch.Tensor
    ) -> torch.Tensor:
        """`exact` is 1 for each true label in the batch, and 0 for each pseudo label."""
        noisy, timesteps, target = self._add_noise(image)
        labels = torch.cat([2 * label - 1, exact.view(-1, 1, 1, 1).expand_as(label)], dim=1)
        return F.mse_loss(self._estimate(noisy, self._conditions(image, region), labels, timesteps), target)

    @torch.no_grad()
    def generate(
        self, like: torch.Tensor, region: torch.Tensor, label: torch.Tensor, between_um: float, exact: float = 1.0
    ) -> torch.Tensor:
        """Consecutive B-scans, `between_um` apart, with the vessels of `label`, in the style of `like`.

        With `exact` at 1, vessels look as they do in the labelled scans; at 0, as under the pseudo labels.
        """
        columns, rows = like.shape[2:]
        conditions = pad_to_multiple(self._conditions(like, region), self.multiple)
        labels = pad_to_multiple(torch.cat([2 * label - 1, torch.full_like(label, exact)], dim=1), self.multiple)
        image = stack_noise(labels[:, :1], between_um)
        total = self.scheduler.num_train_timesteps
        # The scheduler's `step` goes back by this stride, which its own list of timesteps doesn't keep to.
        for step in range(total - 1, -1, -(total // self.sampling_steps)):
            timesteps = torch.full((len(image),), step, device=image.device)
            estimate = self._estimate(image, conditions, labels, timesteps)
            image, _ = self.scheduler.step(estimate.float(), step, image, eta=self.eta)
        image = image[..., :columns, :rows]
        return with_speckle_of(like, image) if self.styled else image

    def _estimate(
        self, noisy: torch.Tensor, conditions: torch.Tensor, labels: torch.Tensor, timesteps: torch.Tensor
    ) -> torch.Tensor:
        with torch.no_grad():
            estimate, features = self.unlabelled(torch.cat([noisy, conditions], dim=1), timesteps)
        return estimate + self.labelled(torch.cat([features, labels], dim=1), timesteps)

    def _conditions(self, image: torch.Tensor, region: torch.Tensor) -> torch.Tensor:
        return torch.cat([region, style(image)], dim=1) if self.styled else region

    def _add_noise(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        # One step from each part of the schedule: this steadies both the gradient and the batch norms.
        parts = torch.randperm(len(image), device=image.device) + torch.rand(len(image), device=image.device)
        total = self.scheduler.num_train_timesteps
        timesteps = (parts * total / len(image)).long().clamp(max=total - 1)
        noise = torch.randn_like(image)
        predicts_noise = self.scheduler.prediction_type == "epsilon"
        target = noise if predicts_noise else self.scheduler.get_velocity(image, noise, timesteps)
        return self.scheduler.add_noise(image, noise, timesteps), timesteps, target


def style(image: torch.Tensor) -> torch.Tensor:
    """The brightness and roughness at each depth, in three channels of about unit range."""
    return torch.cat([_along_rows(image), 3.4 * roughness(image) - 1.5], dim=1)


def roughness(image: torch.Tensor) -> torch.Tensor:
    """The standard deviations of white noise that would differ as much from pixel to pixel, across and down."""
    steps = [image.diff(dim=axis, prepend=image.narrow(axis, 1, 1)).abs() for axis in (2, 3)]
    return _along_rows(torch.cat(steps, dim=1)) * (torch.pi**0.5 / 2)


def _along_rows(values: torch.Tensor) -> torch.Tensor:
    """Means over stretches much longer than a vessel is wide."""
    cells = (max(1, round(values.shape[2] / STYLE_COLUMNS)), max(1, values.shape[3] // 2))
    return F.interpolate(F.adaptive_avg_pool2d(values, cells), values.shape[2:], mode="bilinear")


def with_speckle_of(like: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
    """Sampling in few steps smooths the speckle. This adds the white noise that makes `image` as rough as `like`."""
    wanted, present = (roughness(picture).square().mean(1, keepdim=True) for picture in (like, image))
    return image + (wanted - present).clamp(min=0).sqrt() * torch.randn_like(image)


def stack_noise(like: torch.Tensor, between_um: float) -> torch.Tensor:
    """White noise for each B-scan, whose coarse part changes only slowly from one B-scan to the next."""
    spectrum = torch.fft.rfft2(torch.randn(like.shape, device=like.device))
    across = torch.fft.fftfreq(like.shape[2], device=like.device)
    down = torch.fft.rfftfreq(like.shape[3], device=like.device)
    kept = torch.exp(-between_um / TEXTURE_PERSISTENCE_UM - (across[:, None] ** 2 + down**2) / TEXTURE_FREQUENCY**2)
    for index in range(1, len(spectrum)):
        spectrum[index] = kept * spectrum[index - 1] + (1 - kept**2).sqrt() * spectrum[index]
    return torch.fft.irfft2(spectrum, like.shape[2:])
