"""Path B anchored in physics: the generator corrects a composite, and cannot paint its vessels away."""

import torch
from torch.nn import functional as F

from darl_monai.networks.contrast import LocalContrast

# The most that path B changes the log intensity, away from the vessels and within them.
_BACKGROUND_REACH = 0.03
_VESSEL_REACH = 0.15


def to_darl_image(picture: torch.Tensor) -> torch.Tensor:
    """Grey values as the narrow DARL networks see them: local contrast at half the resolution."""
    return F.avg_pool2d(LocalContrast()(picture), 2)


def to_darl_mask(mask: torch.Tensor) -> torch.Tensor:
    return 2 * (F.avg_pool2d(mask, 2) >= 0.5).to(mask.dtype) - 1


def refine(composite: torch.Tensor, painted: torch.Tensor, darl_mask: torch.Tensor) -> torch.Tensor:
    """`composite` with the generator's output as a further attenuation."""
    correction = painted * (_BACKGROUND_REACH + (_VESSEL_REACH - _BACKGROUND_REACH) * (darl_mask + 1) / 2)
    return composite * F.interpolate(correction.to(composite.dtype), scale_factor=2.0, mode="bilinear").exp()
