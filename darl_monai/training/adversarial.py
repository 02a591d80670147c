"""DARL's own learning: paths A and B, the cycle, and the two discriminators."""

from collections.abc import Mapping
from typing import Protocol, cast

import torch
from torch.nn import functional as F

from darl_monai.networks.anchoring import refine, to_darl_image, to_darl_mask
from darl_monai.networks.darl import ANGIOGRAM_STEPS, DIFFUSION_STEPS, DarlNetwork
from darl_monai.networks.discriminator import Discriminator, ReplayPool
from darl_monai.training.losses import segmentation_loss
from vessel_monai.errors import InputError

PAPER_WEIGHTS = {"diffusion": 1.0, "cycle": 5.0, "mask_adversarial": 0.2, "image_adversarial": 0.2}
CYCLE_LOSSES = ("l1", "cross_entropy")
_SURELY_UNLIKE = 0.2
Tensors = Mapping[str, torch.Tensor]


class Update(Protocol):
    def __call__(self, optimizer: str, loss: torch.Tensor, max_norm: float | None = None) -> None: ...


class AdversarialLearning:
    """Equations 10 to 15 of the paper. Samples that have a `composite` anchor path B to it; others leave it free.

    Args:
        darl: the diffusion module and the generator.
        discriminator_width: of both PatchGANs.
        learning_rate: of Adam, for every network.
        loss_weights: changes to the paper's `PAPER_WEIGHTS`.
        cycle_loss: "l1"; or "cross_entropy", with Dice, under which a narrow path A does not collapse to no vessels.
    """

    def __init__(
        self,
        darl: DarlNetwork,
        discriminator_width: int = 64,
        learning_rate: float = 5e-6,
        loss_weights: Mapping[str, float] | None = None,
        cycle_loss: str = "l1",
    ) -> None:
        self.weights = {**PAPER_WEIGHTS, **(loss_weights or {})}
        if unknown := self.weights.keys() - PAPER_WEIGHTS.keys():
            raise InputError(f"there is no loss {min(unknown)!r}; the losses are {', '.join(PAPER_WEIGHTS)}")
        if cycle_loss not in CYCLE_LOSSES:
            raise InputError(f"cycle_loss is {cycle_loss!r}; it must be one of {', '.join(CYCLE_LOSSES)}")
        self.darl, self.cycle_loss, self.discriminator_width = darl, cycle_loss, discriminator_width
        self.discriminators = torch.nn.ModuleDict(
            {name: Discriminator(discriminator_width) for name in ("mask", "image")}
        )
        self.pools = {f"{name}_pool": ReplayPool() for name in self.discriminators}
        self.optimizers = {
            name: torch.optim.Adam(network.parameters(), learning_rate, betas=(0.5, 0.999), foreach=True)
            for name, network in (("darl", darl), ("discriminators", self.discriminators))
        }

    def step(self, batch: Tensors, update: Update) -> tuple[Tensors, Tensors]:
        """Update all networks. Returns the losses, and what the paths made."""
        losses, made = self.run_paths(batch)
        for name, discriminator in self.discriminators.items():
            losses[f"{name}_adversarial"] = discriminator.generator_loss(made[f"fake_{name}"])  # type: ignore[operator]
        total = torch.stack([weight * losses[name] for name, weight in self.weights.items()]).sum()
        update("darl", total, max_norm=5.0 if "composite" in batch else None)

        own_losses = {
            f"{name}_discriminator": discriminator.own_loss(  # type: ignore[operator]
                made[f"real_{name}"], self.pools[f"{name}_pool"].exchange(made[f"fake_{name}"])
            )
            for name, discriminator in self.discriminators.items()
        }
        update("discriminators", torch.stack(list(own_losses.values())).sum())
        return {**losses, **own_losses}, {name: picture.detach() for name, picture in made.items()}

    def forget_masks(self) -> None:
        """Start the mask discriminator afresh. After a long run it learns a new site's mistakes too slowly."""
        self.discriminators["mask"].load_state_dict(Discriminator(self.discriminator_width).state_dict())

    def judge(self, on_synthetic: torch.Tensor, on_real: torch.Tensor, update: Update) -> torch.Tensor:
        """How unlike its masks of synthetic pictures a segmenter's masks of real ones are, given the logits of both.

        The mask discriminator first learns from them. Drawn masks would give themselves away by their hard edges.
        """
        discriminator = cast(Discriminator, self.discriminators["mask"])
        like, unlike = (2 * F.avg_pool2d(logits.float().sigmoid(), 2) - 1 for logits in (on_synthetic, on_real))
        update("discriminators", discriminator.own_loss(like[: len(unlike)].detach(), unlike.detach()))
        # It may only take marks away. Otherwise it has bone drawn as vessel wherever a frame holds little dye.
        unlike.register_hook(lambda gradient: gradient.clamp(min=0))
        scores = discriminator(unlike)
        # Its guesses on a familiar site would slowly wear the true vessels away.
        return ((scores < _SURELY_UNLIKE) * (scores - 1).square()).mean()

    def run_paths(self, batch: Tensors) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
        """The diffusion and cycle losses; and the discriminators' inputs, with `refined` if path B is anchored."""
        anchored = "composite" in batch
        real, background = (
            to_darl_image(batch[name]) if anchored else 2 * batch[name] - 1 for name in ("real", "background")
        )
        mask = to_darl_mask(batch["mask"]) if anchored else 2 * batch["mask"] - 1
        early, any_step = (
            torch.randint(last, (len(real),), device=real.device) for last in (ANGIOGRAM_STEPS, DIFFUSION_STEPS)
        )
        made = {"real_image": real, "real_mask": mask}

        noise = torch.randn_like(background)
        painted, predicted_noise = self.darl.generate(self.darl.add_noise(background, any_step, noise), any_step, mask)
        painted = painted.tanh()
        if anchored:
            made["refined"] = refine(batch["composite"], painted, mask)
            painted = to_darl_image(made["refined"])
        made["fake_image"] = painted

        # With a gradient, the cycle would reward path B for making its vessels easy to find.
        both, steps = torch.cat([real, painted.detach() if anchored else painted]), early.repeat(2)
        masks, _ = self.darl.generate(self.darl.add_noise(both, steps, torch.randn_like(both)), steps)
        made["fake_mask"], made["recovered"] = masks.tanh().chunk(2)
        if self.cycle_loss == "l1":
            cycle = F.l1_loss(made["recovered"], mask)
        else:
            cycle = segmentation_loss(2 * masks[len(real) :], (mask + 1) / 2)
        return {"diffusion": F.mse_loss(predicted_noise, noise), "cycle": cycle}, made
