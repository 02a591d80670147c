"""The stage that trains the region network."""

from typing import Any

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from mld_monai.intensity import window
from mld_monai.networks import BORDER, CHOROID, MEMBRANE, RETINA, ChoroidNet
from mld_monai.training.optimisers import make_optimizer
from mld_monai.training.region_samples import ABSENT, COLUMNS, picture_without_retina, simulated_bscan
from vessel_monai.training import BudgetedTrainer, SampleStream

NO_RETINA_SHARE = 0.1
SURFACE_SPREAD_ROWS = (0.6, 1.0)


class RegionStream(SampleStream):
    """B-scans with the rows of their surfaces: simulated ones, and pictures that have none."""

    def sample(self, index: int, rng: np.random.Generator) -> dict[str, Any]:
        if rng.random() < NO_RETINA_SHARE:
            image, truth, down = picture_without_retina(self.seed, index, rng), np.full((3, COLUMNS), ABSENT), 10.0
        else:
            image, truth, down = simulated_bscan(self.seed, index, rng)
        if rng.random() < 0.4:
            image = cv2.GaussianBlur(image, (0, 0), sigmaX=rng.uniform(0.3, 0.8), sigmaY=rng.uniform(0.3, 0.7))
        image = window(image[None], down)
        image = np.sign(image) * np.abs(image) ** rng.uniform(0.75, 1.35) * rng.uniform(0.85, 1.15)
        return {"image": (image + rng.normal(0, 0.03)).astype(np.float32), "surfaces": truth.astype(np.float32)}


class RegionTrainer(BudgetedTrainer):
    """Teaches each column where its two surfaces lie, or that it has none, and each pixel its layer."""

    def __init__(self, network: ChoroidNet, learning_rate: float, optimizer: str = "muon", **settings: Any) -> None:
        self.region = network.region
        optimizers = {"region": make_optimizer(optimizer, self.region, learning_rate)}
        super().__init__(networks={"region": self.region, "model": network}, optimizers=optimizers, **settings)

    def step(self, batch: Any) -> dict[str, torch.Tensor]:
        self.region.train()
        logits = self.region(batch["image"]).float().contiguous()
        rows = torch.arange(logits.shape[-1], device=logits.device)
        under = rows - batch["surfaces"][..., None]
        past = (under + 0.5).clamp(0, 1)
        losses = {
            "membrane": surface_loss(logits[:, MEMBRANE], under[:, 1], SURFACE_SPREAD_ROWS[0]),
            "border": surface_loss(logits[:, BORDER], under[:, 2], SURFACE_SPREAD_ROWS[1]),
            "layers": F.binary_cross_entropy_with_logits(logits[:, RETINA : CHOROID + 1], past[:, :2] - past[:, 1:]),
        }
        self.update("region", 0.5 * losses["membrane"] + losses["border"] + 12 * losses["layers"], max_norm=5.0)
        return losses

    def sample_picture(self, batch: Any) -> torch.Tensor:
        image = batch["image"][:6]
        layers = self.region(image)[:, RETINA : CHOROID + 1].sigmoid()
        picture = image * 0.7 + 0.3 * F.pad(layers.flip(1), (0, 0, 0, 0, 0, 1))
        return picture.permute(3, 0, 2, 1).flatten(1, 2).clamp(0, 1)


def surface_loss(logits: torch.Tensor, rows_under_surface: torch.Tensor, spread: float) -> torch.Tensor:
    """Cross-entropy over each column's rows and one more outcome, of logit 0: that the surface isn't in the column."""
    distance = (rows_under_surface / spread).abs()
    # The clamp spares exp its slow path, and the cut keeps denormal numbers out of the gradient.
    target = torch.exp(-0.5 * distance.clamp(max=4) ** 2) * (distance < 4) / (spread * (2 * np.pi) ** 0.5)
    target = target / target.sum(-1, keepdim=True).clamp(min=1)
    # Most rows are far from the surface; the floor keeps their probabilities, too, from becoming denormal.
    return (F.pad(logits.clamp(min=-30), (0, 1)).logsumexp(-1) - (target * logits).sum(-1)).mean()
