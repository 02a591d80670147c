"""Teaching the small segmenter from synthetic pairs and from real pictures."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn import functional as F

from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.training.adversarial import Tensors, Update
from darl_monai.training.losses import segmentation_loss
from darl_monai.training.pseudo_labels import pseudo_label
from vessel_monai.errors import UsageError
from vessel_monai.muon import MuonWithAdam
from vessel_monai.settings import share

_AVERAGING = 0.995
_LABELLED_WEIGHT = 4.0
Judge = Callable[[torch.Tensor, torch.Tensor, Update], torch.Tensor]


class Teaching:
    """Trains a student, whose running average is both its teacher and the network that is published.

    Args:
        segmenter: holds the average.
        learning_rate: of Muon.
        apprenticeship: steps in which a new segmenter learns from synthetic pairs alone, before it may teach.
        real_samples: how many of a batch's real views are used.
        real_weight: of the loss on real pictures, beside 1 for synthetic ones.
        decoy_weight: how much more a mistake counts on a catheter.
        path_a_share: of path A's mask in a real picture's target.
        threshold: the teacher's probability that counts as half a vessel.
        shortest_tree: the teacher's pieces that span fewer working pixels count as background.
        label_edge: the logit at which a label's edge is learnt. A network that fits a few labels is too shy on other
            images.
        shape_weight: of the mask discriminator's verdict on real pictures' masks, if some have no label.
        shape_steps: how many of a run's first steps on real pictures are judged so, which only removes marks.
        encoder_share: of the learning rate, for the kernels on a `VesselSegmenter`'s way down. They find vessels
            already, and would learn a few labelled images by heart.
    """

    def __init__(
        self,
        segmenter: nn.Module,
        learning_rate: float = 0.015,
        apprenticeship: int = 3000,
        real_samples: int | None = 1,
        real_weight: float = 0.5,
        decoy_weight: float = 1.0,
        path_a_share: float = 0.1,
        threshold: float = 0.6,
        shortest_tree: int = 128,
        label_edge: float = 1.2,
        shape_weight: float = 0.0,
        shape_steps: int = 1000,
        encoder_share: float = 1.0,
    ) -> None:
        if not (isinstance(shape_weight, int | float) and shape_weight >= 0):
            raise UsageError(f"shape_weight is {shape_weight!r}; it must be a number from 0")
        if not (isinstance(shape_steps, int) and shape_steps >= 0):
            raise UsageError(f"shape_steps is {shape_steps!r}; it must be a whole number from 0")
        self.encoder_share = share("encoder_share", encoder_share)
        self.segmenter, self.student = segmenter, copy.deepcopy(segmenter)
        self.apprenticeship, self.real_weight, self.path_a_share = apprenticeship, real_weight, path_a_share
        self.real_samples, self.decoy_weight = real_samples, decoy_weight
        self.threshold, self.shortest_tree = threshold, shortest_tree
        self.shape_weight, self.shape_steps = shape_weight, shape_steps
        self.label_edge, self.has_labels, self.has_unlabelled = label_edge, False, True
        self.optimizers = {"segmenter": MuonWithAdam(self.student, learning_rate)}

    def start(self, has_labels: bool, has_unlabelled: bool = True) -> None:
        self.has_labels, self.has_unlabelled = has_labels, has_unlabelled
        if has_labels:
            # Labels need no teacher, and outweigh anything synthetic.
            self.apprenticeship, self.real_samples, self.real_weight = 0, None, _LABELLED_WEIGHT
        self.student.load_state_dict(self.segmenter.state_dict())

    @property
    def judged_steps(self) -> int:
        return self.shape_steps if self.shape_weight and self.has_unlabelled else 0

    @property
    def experience(self) -> torch.Tensor:
        """The segmenter's steps in all runs so far, which its batch norms count."""
        return next(buffer for buffer in self.segmenter.buffers() if not buffer.is_floating_point())

    def step(
        self, batch: Tensors, made: Tensors, update: Update, apprentice: bool, judge: Judge | None = None
    ) -> Mapping[str, torch.Tensor]:
        """`made` holds what DARL's paths made of the first samples, if they ran in this step."""
        synthetic = batch["composite"]
        if made:
            synthetic = torch.cat([made["refined"], synthetic[len(made["refined"]) :]])
        weight = 1 + self.decoy_weight * batch["decoys"]
        self.student.train()
        if apprentice or not self.real_weight:
            losses = {"synthetic": segmentation_loss(self.student(synthetic), batch["mask"], weight)}
        else:
            real = {name: part[: self.real_samples] for name, part in batch.items()}
            target = self.real_target(real, made)
            on_synthetic, on_real = self.student(torch.cat([synthetic, real["real"]])).split(len(synthetic))
            losses = {
                "synthetic": segmentation_loss(on_synthetic, batch["mask"], weight),
                "real": segmentation_loss(on_real - self.has_labels * self.label_edge * real["known"], target),
            }
            if judge:
                guessed = (target > 0.5) & (real["known"] == 0)
                losses["shape"] = judge(on_synthetic, on_real.where(guessed, on_real.detach()), update)
        weights = {"synthetic": 1, "real": self.real_weight, "shape": self.shape_weight}
        with self._encoder_held_back():
            update("segmenter", torch.stack([weights[name] * loss for name, loss in losses.items()]).sum())
        self._average()
        return losses

    @torch.no_grad()
    def real_target(self, batch: Tensors, made: Tensors) -> torch.Tensor:
        if not self.has_unlabelled:
            return batch["label"] * batch["in_field"]
        size = batch["real"].shape[-1]
        margin = (batch["context"].shape[-1] - size) // 2
        guess = pseudo_label(self.segmenter.eval()(batch["context"]), self.threshold, self.shortest_tree)
        guess = guess[:, :, margin : margin + size, margin : margin + size]
        if made:
            path_a = F.interpolate((made["fake_mask"].float() + 1) / 2, scale_factor=2.0, mode="bilinear")
            guess[: len(path_a)].lerp_(path_a[: len(guess)], self.path_a_share)
        return torch.lerp(guess, batch["label"], batch["known"]) * batch["in_field"]

    @contextmanager
    def _encoder_held_back(self) -> Iterator[None]:
        """Shortens its steps, since a parameter group of its own would not fit the optimiser in a checkpoint."""
        kernels = []
        if self.encoder_share < 1 and isinstance(self.student, VesselSegmenter):
            kernels = [tensor.detach() for tensor in self.student.unet.down.parameters() if tensor.ndim == 4]
        before = [kernel.clone() for kernel in kernels]
        yield
        for kernel, start in zip(kernels, before, strict=True):
            kernel.lerp_(start, 1 - self.encoder_share)

    @torch.no_grad()
    def _average(self) -> None:
        # A young average would be mostly its random start.
        weight = (5 / (self.experience + 5)).clamp(min=1 - _AVERAGING)
        for average, now in zip(self.segmenter.state_dict().values(), self.student.state_dict().values(), strict=True):
            if average.is_floating_point():
                average.lerp_(now, weight)
            else:
                average.copy_(now)
