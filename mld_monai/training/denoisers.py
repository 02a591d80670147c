"""The two stages that train the diffusion."""

from typing import Any

import torch

from mld_monai.diffusion import LabelToImage
from mld_monai.training.optimisers import make_optimizer
from mld_monai.training.pairs import PairStream
from vessel_monai.training import BudgetedTrainer


class UnlabelledDenoiserTrainer(BudgetedTrainer):
    """Trains f_u on every scan, with its region."""

    dataset: PairStream

    def __init__(self, diffusion: LabelToImage, learning_rate: float, optimizer: str = "muon", **settings: Any) -> None:
        self.diffusion, network = diffusion, diffusion.unlabelled
        optimizers = {"f_u": make_optimizer(optimizer, network, learning_rate)}
        super().__init__(networks={"f_u": network}, optimizers=optimizers, **settings)

    def prepare(self) -> None:
        self.dataset.prepare()

    def step(self, batch: Any) -> dict[str, torch.Tensor]:
        self.diffusion.unlabelled.train()
        image, region, _ = _mirrored(batch)
        loss = self.diffusion.unlabelled_loss(image, region)
        self.update("f_u", loss)
        return {"denoising": loss}


class LabelledDenoiserTrainer(BudgetedTrainer):
    """Trains f_l on the features of the frozen f_u, with the vessel label."""

    dataset: PairStream

    def __init__(self, diffusion: LabelToImage, learning_rate: float, optimizer: str = "muon", **settings: Any) -> None:
        self.diffusion, network = diffusion, diffusion.labelled
        optimizers = {"f_l": make_optimizer(optimizer, network, learning_rate)}
        super().__init__(networks={"f_l": network}, optimizers=optimizers, **settings)

    def prepare(self) -> None:
        self.dataset.prepare()
        self.diffusion.unlabelled.eval()

    def step(self, batch: Any) -> dict[str, torch.Tensor]:
        self.diffusion.labelled.train()
        loss = self.diffusion.labelled_loss(*_mirrored(batch), batch["exact"])
        self.update("f_l", loss)
        return {"denoising": loss}

    def sample_picture(self, batch: Any) -> torch.Tensor:
        image, region, label = (part[:4] for part in _mirrored(batch))
        generated = self.diffusion.generate(image, region, label, between_um=float("inf"))
        return contact_sheet([image / 5 + 0.5, label, generated / 5 + 0.5])


def contact_sheet(rows: list[torch.Tensor]) -> torch.Tensor:
    """One picture of batches (sample, 1, column, row), each in a row of its own."""
    return torch.cat([row[:, 0].flatten(0, 1).T for row in rows]).clamp(0, 1)


def _mirrored(batch: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The image, region and label, with every second sample mirrored."""
    planes = torch.cat([batch["context"][:, 1::2], batch["label"]], dim=1)
    planes[::2] = planes[::2].flip(2)
    return planes[:, :1], planes[:, 1:2], planes[:, 2:]
