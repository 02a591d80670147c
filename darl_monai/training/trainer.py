"""The one trainer of both recipes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from darl_monai.training.adversarial import AdversarialLearning, Tensors
from darl_monai.training.samples import DarlSamples
from darl_monai.training.teaching import Teaching
from vessel_monai.training import BudgetedTrainer


class DarlTrainer(BudgetedTrainer):
    """Trains DARL and, in the default recipe, the segmenter that it teaches.

    Args:
        adversarial: DARL's own networks and losses.
        teaching: the segmenter's. Without it, DARL's path A is the bundle's network, as in the paper.
        adversarial_every: DARL's networks learn in one of this many steps.
        adversarial_samples: how many of that step's samples they see.
        dataset: the samples.
        options: of `BudgetedTrainer`.
    """

    def __init__(
        self,
        adversarial: AdversarialLearning,
        dataset: DarlSamples,
        teaching: Teaching | None = None,
        adversarial_every: int = 1,
        adversarial_samples: int = 1,
        **options: Any,
    ) -> None:
        self.adversarial, self.teaching = adversarial, teaching
        self.adversarial_every, self.adversarial_samples = adversarial_every, adversarial_samples
        self.has_labels = dataset.library.has_labels
        networks: dict[str, nn.Module] = {"model": adversarial.darl, "discriminators": adversarial.discriminators}
        optimizers: dict[str, torch.optim.Optimizer] = dict(adversarial.optimizers)
        extras: dict[str, Any] = dict(adversarial.pools)
        if teaching:
            networks |= {"model": teaching.segmenter, "darl": adversarial.darl}
            optimizers |= teaching.optimizers
            extras["student"] = teaching.student
        super().__init__(dataset=dataset, networks=networks, optimizers=optimizers, extras=extras, **options)

    def prepare(self) -> None:
        if self.device.type == "cpu":
            # Channels-last doubles the time of a narrow group norm's backward pass.
            for network in (self.adversarial.darl, self.adversarial.discriminators):
                network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        if self.teaching:
            self.teaching.start(self.has_labels)

    def step(self, batch: Tensors) -> dict[str, torch.Tensor]:
        losses: Mapping[str, torch.Tensor] = {}
        made: Tensors = {}
        if self.steps_taken % self.adversarial_every == 0:
            losses, made = self.adversarial.step(self._first_samples(batch), self.update, self.rng)
        if self.teaching:
            return {**losses, **self.teaching.step(batch, made, self.update)}
        return dict(losses)

    def sample_picture(self, batch: Tensors) -> torch.Tensor:
        """Above: a real view, path A's mask, the segmenter's. Below: path B's picture, the cycle's mask, the truth."""
        batch = self._first_samples(batch)
        _, made = self.adversarial.run_paths(batch)
        own = 2 * self.teaching.segmenter(batch["real"]).sigmoid() - 1 if self.teaching else made["fake_mask"]
        rows = [
            [made["real_image"], made["fake_mask"], own],
            [made["fake_image"], made["recovered"], made["real_mask"]],
        ]
        size = batch["real"].shape[2:]
        tiles = [torch.cat([F.interpolate(tile.float(), size)[0, 0] for tile in row], dim=1) for row in rows]
        return ((torch.cat(tiles) + 1) / 2).clamp(0, 1)

    def _first_samples(self, batch: Tensors) -> Tensors:
        return {name: part[: self.adversarial_samples] for name, part in batch.items()}
