"""Each part of DARL, and each of our additions, left out of a run from scratch of the same few steps.

The first table scores path A itself, on which DARL's parts act. The second scores the segmenter that ships.
"""

import copy
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from darl_scoring import mean_dice, parser_with_data, print_heading, print_row, read_pairs, segmenter, with_noise
from torch.nn import functional as F

from darl_monai.networks.anchoring import to_darl_image
from darl_monai.networks.darl import DarlNetwork
from darl_monai.synthesis.tubes import Tubes
from vessel_monai.bundles import bundle_path, read_config
from vessel_monai.training.adapting import train_bundle


class PathA(DarlNetwork):
    """Segments as the narrow path A does in training: on local contrast, at half the resolution."""

    def forward(self, image):
        step = torch.zeros(len(image), dtype=torch.long, device=image.device)
        rows, columns = image.shape[2:]
        padded = self.pad(image)
        logits = F.interpolate(self.generate(to_darl_image(padded), step)[0], padded.shape[2:], mode="bilinear")
        return 2 * logits[:, :, :rows, :columns]


class WithoutDiffusion(PathA):
    """The generator gets the clean image and no predicted noise."""

    def add_noise(self, image, step, noise):
        return image

    def generate(self, noisy, step, mask=None):
        nothing = torch.zeros_like(noisy)
        return self.generator(torch.cat([noisy, nothing], dim=1), mask), nothing


class WithoutSwitching(PathA):
    """The paths have a generator each, so they share none of its weights."""

    def __init__(self, **sizes):
        super().__init__(**sizes)
        self.painter = copy.deepcopy(self.generator)

    def generate(self, noisy, step, mask=None):
        predicted_noise = self.diffusion(noisy, step)
        generator = self.generator if mask is None else self.painter
        return generator(torch.cat([noisy, predicted_noise], dim=1), mask), predicted_noise


def path_a(network=PathA, **settings):
    sizes = read_config(bundle_path("angio"), "train.json")["darl"]
    network_def = sizes | {"_target_": f"{network.__module__}.{network.__name__}"}
    alone = {"darl": "@network", "teaching": None, "adversarial_every": 1, "batch_size": 1}
    return {"network_def": network_def, **alone, **settings}


def segmenter_recipe(steps, **settings):
    return {"apprenticeship": steps // 2, **settings}


def whole_picture_contrast(_, image):
    return (image / (image.mean(dim=(2, 3), keepdim=True) + 1e-12) + 0.15).log()


def adam(network, _):
    return torch.optim.AdamW(network.parameters(), 3e-3)


def nothing_drawn(_):
    return np.zeros((512, 512), np.float32)


def no_tubes(*_):
    return Tubes(np.zeros(0, complex), np.zeros(0), np.zeros(0))


def variants(steps):
    """Settings of train.json. Our additions that have none are taken out by `patches` of the code."""
    synthesis = "darl_monai.synthesis.angiograms"
    no_anatomy = {f"{synthesis}.{name}": nothing_drawn for name in ("thorax_layer", "bone_edge_layer")}
    no_devices = {f"{synthesis}.{name}": no_tubes for name in ("catheter", "catheter_shaft", "wire")}
    no_subtraction = {"darl_monai.training.samples.still_anatomy": lambda *_: None}
    no_contrast = {"darl_monai.networks.contrast.LocalContrast.forward": whole_picture_contrast}
    no_backgrounds = {"train#dataset#real_backgrounds": False}
    return {
        "path_a": {
            "All parts": path_a(),
            "No diffusion module": path_a(WithoutDiffusion),
            "No S-SPADE: two generators": path_a(WithoutSwitching),
            "No cycle": path_a(loss_weights={"cycle": 0}),
            "No mask discriminator": path_a(loss_weights={"mask_adversarial": 0}),
            "No image discriminator": path_a(loss_weights={"image_adversarial": 0}),
            "No real backgrounds": path_a(**no_backgrounds),
            "L1 for cross-entropy in the cycle": path_a(cycle_loss="l1"),
            "Fractals and a free path B": path_a(DarlNetwork, shapes="fractals"),
        },
        "segmenter": {
            "All parts": segmenter_recipe(steps),
            "All parts, another seed": segmenter_recipe(steps, seed=1),
            "No paths A and B": segmenter_recipe(steps, adversarial_every=steps + 1),
            "No verdict on its masks": segmenter_recipe(steps, shape_weight=0),
            "No self-training": segmenter_recipe(steps, **{"teaching#real_weight": 0}),
            "No real backgrounds": segmenter_recipe(steps, **no_backgrounds),
            "No drawn anatomy": segmenter_recipe(steps, patches=no_anatomy),
            "No catheters or wires": segmenter_recipe(steps, patches=no_devices),
            "No extra weight on them": segmenter_recipe(steps, **{"teaching#decoy_weight": 0}),
            "No phantoms": segmenter_recipe(steps, phantom_share=0),
            "No fading of still anatomy": segmenter_recipe(steps, patches=no_subtraction),
            "No local contrast": segmenter_recipe(steps, patches=no_contrast),
            "AdamW for Muon": segmenter_recipe(steps, patches={"darl_monai.training.teaching.MuonWithAdam": adam}),
            "No repeated samples": segmenter_recipe(steps, views=1),
            "No dropping of small pieces": segmenter_recipe(steps, smallest_piece=0),
            "No half turn": segmenter_recipe(steps, half_turn=False),
            "Paths A and B in every step": segmenter_recipe(steps, adversarial_every=1),
        },
    }


def main():
    parser = parser_with_data(__doc__)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--tables", nargs="+", choices=list(variants(1)), default=list(variants(1)))
    parser.add_argument("--keep", type=Path, help="a folder for the trained bundles, from which a rerun goes on")
    options = parser.parse_args()
    xcad, dca1 = (read_pairs(options.data, name, options.split) for name in ("XCAD", "DCA1"))
    sets = (xcad, dca1, with_noise(xcad, 25))
    with tempfile.TemporaryDirectory() as temporary:
        for table in options.tables:
            print_heading(table, "XCAD", "DCA1", "XCAD, σ = 25")
            for number, (title, settings) in enumerate(variants(options.steps)[table].items()):
                bundle = (options.keep or Path(temporary)) / f"{table}_{number}"
                overlay = Path(temporary, "overlay.json")
                run = {"overlays": [overlay], "steps": options.steps, "from_scratch": True, "resume": True}
                with ExitStack() as patches:
                    for target, replacement in settings.pop("patches", {}).items():
                        patches.enter_context(patch(target, replacement))
                    overlay.write_text(json.dumps(settings))
                    train_bundle("angio", options.data / "angio/unlabelled", bundle, **run)
                    print_row(title, *(mean_dice(segmenter("angio", bundle), pairs) for pairs in sets))


if __name__ == "__main__":
    main()
