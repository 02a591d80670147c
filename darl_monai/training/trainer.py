"""The one trainer of both recipes."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from darl_monai.networks.segmenter import VesselSegmenter
from darl_monai.training.adversarial import AdversarialLearning, Tensors
from darl_monai.training.echoes import ORIENTATIONS, Echoes
from darl_monai.training.label_offset import label_offset
from darl_monai.training.samples import DarlSamples
from darl_monai.training.teaching import Teaching
from vessel_monai.errors import UsageError
from vessel_monai.training import BudgetedTrainer

# Labelled frames on which their offset is measured.
_MEASURED = 24


class DarlTrainer(BudgetedTrainer):
    """Trains DARL and, in the default recipe, the segmenter that it teaches.

    Args:
        adversarial: DARL's own networks and losses.
        teaching: the segmenter's. Without it, DARL's path A is the bundle's network, as in the paper.
        adversarial_every: DARL's networks learn in one of this many steps.
        adversarial_samples: how many of that step's samples they see.
        views: how often each sample is seen, each time in another orientation.
        dataset: the samples.
        options: of `BudgetedTrainer`.
    """

    dataset: DarlSamples

    def __init__(
        self,
        adversarial: AdversarialLearning,
        dataset: DarlSamples,
        teaching: Teaching | None = None,
        adversarial_every: int = 1,
        adversarial_samples: int = 1,
        views: int = 3,
        **options: Any,
    ) -> None:
        if views not in range(1, ORIENTATIONS + 1):
            raise UsageError(f"views is {views!r}; it must be a whole number from 1 to {ORIENTATIONS}")
        self.adversarial, self.teaching = adversarial, teaching
        self.adversarial_every, self.adversarial_samples = adversarial_every, adversarial_samples
        networks: dict[str, nn.Module] = {"model": adversarial.darl, "discriminators": adversarial.discriminators}
        optimizers: dict[str, torch.optim.Optimizer] = dict(adversarial.optimizers)
        extras: dict[str, Any] = dict(adversarial.pools)
        if teaching:
            networks |= {"model": teaching.segmenter, "darl": adversarial.darl}
            optimizers |= teaching.optimizers
            extras["student"] = teaching.student
        super().__init__(dataset=dataset, networks=networks, optimizers=optimizers, extras=extras, **options)
        self.echoes = Echoes(min(views, self.batch_size), self.samples_of)
        self.apprentice_until, self.judged = 0, range(0)

    @property
    def new_samples(self) -> int:
        return math.ceil(self.batch_size / self.echoes.views)

    def prepare(self) -> None:
        if self.teaching:
            self._centre_labels(self.teaching.segmenter)
            self.teaching.start(self.dataset.library.has_labels, self.dataset.library.has_unlabelled)
            if self.teaching.judged_steps and self.steps_taken == 0:
                self.adversarial.forget_masks()
            self.apprentice_until = self.steps_taken + self.teaching.apprenticeship - int(self.teaching.experience)
            first = max(0, self.apprentice_until)
            self.judged = range(first, first + self.teaching.judged_steps)

    def _centre_labels(self, segmenter: nn.Module) -> None:
        if isinstance(segmenter, VesselSegmenter) and self.dataset.library.has_labels:
            # A resumed run keeps the offset that it began with.
            frames = self.dataset.library.labelled_frames(_MEASURED)
            if self.steps_taken == 0 and (offset := label_offset(segmenter, frames)) is not None:
                segmenter.label_offset.copy_(offset)
            self.dataset.label_offset = tuple(segmenter.label_offset.tolist())

    def assemble(self, samples: Tensors) -> Tensors:
        batch = _first(self.batch_size, self.echoes(self.steps_taken, samples))
        return {name: part / 255 for name, part in batch.items()}

    def step_kind(self) -> tuple[bool, bool, bool]:
        """Whether DARL's own networks learn, the segmenter is still an apprentice, and its masks are judged."""
        step = self.steps_taken
        return step % self.adversarial_every == 0, step < self.apprentice_until, step in self.judged

    def step(self, batch: Tensors) -> dict[str, torch.Tensor]:
        losses: Mapping[str, torch.Tensor] = {}
        made: Tensors = {}
        adversarial, apprentice, judged = self.step_kind()
        if adversarial:
            losses, made = self.adversarial.step(_first(self.adversarial_samples, batch), self.update)
        if self.teaching:
            judge = self.adversarial.judge if judged else None
            return {**losses, **self.teaching.step(batch, made, self.update, apprentice, judge)}
        return dict(losses)

    def sample_picture(self, batch: Tensors) -> torch.Tensor:
        """Above: a real view, path A's mask, the segmenter's. Below: path B's picture, the cycle's mask, the truth."""
        batch = _first(1, batch)
        _, made = self.adversarial.run_paths(batch)
        own = 2 * self.teaching.segmenter(batch["real"]).sigmoid() - 1 if self.teaching else made["fake_mask"]
        rows = [
            [made["real_image"], made["fake_mask"], own],
            [made["fake_image"], made["recovered"], made["real_mask"]],
        ]
        size = batch["real"].shape[2:]
        tiles = [torch.cat([F.interpolate(tile.float(), size)[0, 0] for tile in row], dim=1) for row in rows]
        return ((torch.cat(tiles) + 1) / 2).clamp(0, 1)


def _first(count: int, batch: Tensors) -> Tensors:
    return {name: part[:count] for name, part in batch.items()}
