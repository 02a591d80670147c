"""Teaching the small segmenter from synthetic pairs and from real pictures."""

import copy
from collections.abc import Mapping

import torch
from torch import nn
from torch.nn import functional as F

from darl_monai.training.adversarial import Tensors, Update
from darl_monai.training.pseudo_labels import pseudo_label
from vessel_monai.muon import MuonWithAdam

_AVERAGING = 0.99


class Teaching:
    """Trains a student, whose running average is both its teacher and the network that is published.

    Args:
        segmenter: holds the average.
        learning_rate: of Muon.
        apprenticeship: steps in which a new segmenter learns from synthetic pairs alone, before it may teach.
        real_weight: of the loss on real pictures, beside 1 for synthetic ones.
        path_a_share: of path A's mask in a real picture's target.
        threshold: the teacher's probability that counts as half a vessel.
        shortest_tree: the teacher's pieces that span fewer working pixels count as background.
    """

    def __init__(
        self,
        segmenter: nn.Module,
        learning_rate: float = 0.015,
        apprenticeship: int = 400,
        real_weight: float = 1.0,
        path_a_share: float = 0.15,
        threshold: float = 0.55,
        shortest_tree: int = 96,
    ) -> None:
        self.segmenter, self.student = segmenter, copy.deepcopy(segmenter)
        self.apprenticeship, self.real_weight, self.path_a_share = apprenticeship, real_weight, path_a_share
        self.threshold, self.shortest_tree = threshold, shortest_tree
        self.optimizers = {"segmenter": MuonWithAdam(self.student, learning_rate)}
        self.experience = 0

    def start(self) -> None:
        self.student.load_state_dict(self.segmenter.state_dict())
        # Batch norm counts the steps of all earlier runs.
        self.experience = max(int(buffer) for buffer in self.segmenter.buffers() if not buffer.is_floating_point())

    def step(self, batch: Tensors, made: Tensors, update: Update) -> Mapping[str, torch.Tensor]:
        """`made` holds what DARL's paths made of the first samples, if they ran in this step."""
        synthetic = batch["composite"]
        if made:
            synthetic = torch.cat([made["refined"], synthetic[len(made["refined"]) :]])
        self.student.train()
        if self.experience < self.apprenticeship or not self.real_weight:
            losses = {"synthetic": segmentation_loss(self.student(synthetic), batch["mask"])}
        else:
            target = self.real_target(batch, made)
            on_synthetic, on_real = self.student(torch.cat([synthetic, batch["real"]])).chunk(2)
            losses = {
                "synthetic": segmentation_loss(on_synthetic, batch["mask"]),
                "real": segmentation_loss(on_real, target),
            }
        update("segmenter", losses["synthetic"] + self.real_weight * losses.get("real", 0))
        self._average()
        return losses

    @torch.no_grad()
    def real_target(self, batch: Tensors, made: Tensors) -> torch.Tensor:
        size = batch["real"].shape[-1]
        margin = (batch["context"].shape[-1] - size) // 2
        guess = pseudo_label(self.segmenter.eval()(batch["context"]), self.threshold, self.shortest_tree)
        guess = guess[:, :, margin : margin + size, margin : margin + size]
        if made:
            path_a = F.interpolate((made["fake_mask"].float() + 1) / 2, scale_factor=2.0, mode="bilinear")
            guess[: len(path_a)].lerp_(path_a, self.path_a_share)
        return torch.lerp(guess, batch["label"], batch["known"]) * batch["in_field"]

    @torch.no_grad()
    def _average(self) -> None:
        # A young average would be mostly its random start.
        weight = max(1 - _AVERAGING, 5 / (self.experience + 5))
        self.experience += 1
        for average, now in zip(self.segmenter.state_dict().values(), self.student.state_dict().values(), strict=True):
            if average.is_floating_point():
                average.lerp_(now, weight)
            else:
                average.copy_(now)


def segmentation_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and Dice over the whole batch, which stays defined when a view has no vessel."""
    logits = logits.float()
    probability = logits.sigmoid()
    dice = (2 * (probability * target).sum() + 200) / (probability.sum() + target.sum() + 200)
    return 2 * F.binary_cross_entropy_with_logits(logits, target) + 1 - dice
