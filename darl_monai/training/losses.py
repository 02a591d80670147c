"""The loss between logits and a mask."""

import torch
from torch.nn import functional as F

# In pixels. Keeps Dice defined, and gentle, when a batch has no vessel.
_SMOOTHING = 200


def segmentation_loss(logits: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None = None) -> torch.Tensor:
    """Cross-entropy, with each pixel's `weight`, plus Dice over the whole batch."""
    logits = logits.float()
    probability = logits.sigmoid()
    dice = (2 * (probability * target).sum() + _SMOOTHING) / (probability.sum() + target.sum() + _SMOOTHING)
    return 2 * F.binary_cross_entropy_with_logits(logits, target, weight) + 1 - dice
