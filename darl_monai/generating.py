"""Synthetic picture and mask pairs from path B, for any other network to train on."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm import trange

from darl_monai.modalities import Modality
from darl_monai.networks.anchoring import refine, to_darl_image, to_darl_mask
from darl_monai.networks.darl import DIFFUSION_STEPS, DarlNetwork
from darl_monai.synthesis.composite import Composite
from darl_monai.training.library import Library
from vessel_monai.errors import InputError
from vessel_monai.io.atomic import atomic_path
from vessel_monai.training import find_training_data
from vessel_monai.weights import load_weights

_CACHE_MEGABYTES = 512


class PairGenerator:
    """Pair number i depends on the seed and i alone.

    Args:
        darl: the narrow DARL networks of the default recipe.
        weights: their file.
        modality: the kind of picture.
        dataset_dir: real scans to take backgrounds from. Without them, the anatomy is drawn too.
        device: where path B runs.
    """

    def __init__(
        self,
        darl: DarlNetwork,
        weights: str | Path,
        modality: Modality,
        dataset_dir: str | Path | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.darl, self.modality, self.device = load_weights(darl, weights).to(device).eval(), modality, device
        self.library = Library(find_training_data(dataset_dir), modality, _CACHE_MEGABYTES) if dataset_dir else None

    def compose(self, index: int, rng: np.random.Generator) -> Composite:
        backgrounds = self.library.draw_backgrounds(index, rng, 2) if self.library else []
        while not (composite := self.modality.compose(rng, backgrounds, self.modality.side)).mask.any():
            pass
        return composite

    @torch.no_grad()
    def refine(self, composite: Composite, rng: np.random.Generator) -> np.ndarray:
        """Path B's picture, from 0 to 1."""
        image, mask, background = (torch.tensor(part, device=self.device)[None, None].float() for part in composite[:3])
        background, mask = to_darl_image(background), to_darl_mask(mask)
        step = torch.tensor([rng.integers(DIFFUSION_STEPS)], device=self.device)
        noise = torch.tensor(rng.standard_normal(background.shape, np.float32), device=self.device)
        painted, _ = self.darl.generate(self.darl.add_noise(background, step, noise), step, mask)
        return refine(image, painted.tanh(), mask)[0, 0].clamp(0, 1).cpu().numpy()

    def write(self, output_dir: str | Path, count: int, seed: int = 0) -> None:
        """Write images/ and labels/, as `train` and `evaluate` read them."""
        if not isinstance(count, int) or count < 1:
            raise InputError(f"count is {count!r}; it must be a whole number above 0")
        for index in trange(count, desc="generating", unit="pair", delay=2):
            rng = np.random.default_rng([seed, index])
            composite = self.compose(index, rng)
            pair = self.modality.as_recorded(self.refine(composite, rng), composite.mask)
            for folder, picture in zip(("images", "labels"), pair, strict=True):
                path = Path(str(output_dir), folder, f"synthetic_{self.modality.kind}_seed{seed}_{index:05d}.png")
                with atomic_path(path) as temporary:
                    Image.fromarray((255 * picture).round().astype(np.uint8)).save(temporary, "PNG", compress_level=1)
