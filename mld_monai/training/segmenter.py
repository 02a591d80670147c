"""The stage that trains the vessel segmenter, on labelled and generated pairs together."""

from typing import Any

import torch
from monai.losses import MaskedDiceLoss
from torch.nn import functional as F

from mld_monai.networks import ChoroidNet
from mld_monai.training.denoisers import contact_sheet
from mld_monai.training.optimisers import make_optimizer
from mld_monai.training.pairs import PairStream
from mld_monai.training.pool import GeneratedPool
from vessel_monai.training import BudgetedTrainer

LEAST_PIXELS = 100
"""Added to each crop's counts, so that one with a sliver of choroid cannot sway a step."""


class SegmenterTrainer(BudgetedTrainer):
    """Each step takes `batch_size` pairs from the dataset, and `generated` from the pool.

    Other arguments are those of `BudgetedTrainer`.
    """

    dataset: PairStream

    def __init__(
        self,
        network: ChoroidNet,
        pool: GeneratedPool,
        generated: int,
        learning_rate: float,
        optimizer: str = "muon",
        **settings: Any,
    ) -> None:
        self.segmenter, self.pool, self.generated = network.segmenter, pool, generated
        self.dice = MaskedDiceLoss(smooth_nr=LEAST_PIXELS, smooth_dr=LEAST_PIXELS)
        optimizers = {"segmenter": make_optimizer(optimizer, self.segmenter, learning_rate)}
        super().__init__(networks={"model": network}, optimizers=optimizers, extras={"pool": pool}, **settings)

    def prepare(self) -> None:
        self.dataset.prepare()
        self.pool.diffusion.unlabelled.eval()
        self.pool.diffusion.labelled.eval()

    def step(self, batch: Any) -> dict[str, torch.Tensor]:
        self.segmenter.train()
        pairs = torch.cat([batch["context"], batch["label"]], dim=1)
        if self.generated:
            pairs = torch.cat([pairs, self.pool.draw(self.generated, self.dataset, self.rng, self.device)])
        pairs = augment(pairs)
        region, label = pairs[:, 3:4], pairs[:, 4:]
        logits = self.segmenter(pairs[:, :4].contiguous(memory_format=torch.channels_last)).float()
        # Each crop counts alike: by its pixels, a thin choroid would hardly be learnt.
        weight = region / (region.sum(dim=(1, 2, 3), keepdim=True) + LEAST_PIXELS)
        entropy = F.binary_cross_entropy_with_logits(
            logits, label, weight / weight.sum().clamp(min=1e-6), reduction="sum"
        )
        losses = {"entropy": entropy, "dice": self.dice(logits.sigmoid(), label, region)}
        self.update("segmenter", losses["entropy"] + losses["dice"])
        return losses

    def sample_picture(self, batch: Any) -> torch.Tensor:
        context = batch["context"][:4]
        found = self.segmenter(context).sigmoid() * context[:, 3:]
        return contact_sheet([context[:, 1:2] / 5 + 0.5, batch["label"][:4], found])


def augment(pairs: torch.Tensor) -> torch.Tensor:
    """Mirror (sample, 5, column, row) pairs, and change their images' contrast, brightness and noise."""

    def uniform(low: float, high: float) -> torch.Tensor:
        return low + (high - low) * torch.rand(len(pairs), 1, 1, 1, device=pairs.device)

    pairs = torch.where(uniform(0, 1) < 0.5, pairs.flip(2), pairs)
    image = torch.where(uniform(0, 1) < 0.5, pairs[:, :3].flip(1), pairs[:, :3])
    slope = uniform(-0.3, 0.3) * torch.linspace(-1, 1, image.shape[3], device=image.device)
    bend = uniform(-0.08, 0.08)
    image = (bend * image).add_(uniform(0.8, 1.2)).mul_(image).add_(uniform(-0.25, 0.25) - bend + slope)
    # The three channels of a lone B-scan are one picture, and so is their noise.
    lone = (pairs[:, :1] == pairs[:, 1:2]).flatten(1).all(1).view(-1, 1, 1, 1)
    noise = torch.randn_like(image)
    image.addcmul_(uniform(-0.25, 0.25).clamp(min=0), torch.where(lone, noise[:, :1], noise))
    return torch.cat([image, pairs[:, 3:]], dim=1)
