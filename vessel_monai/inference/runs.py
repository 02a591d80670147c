"""The runs behind the command, built from a bundle's inference.json."""

from pathlib import Path
from typing import Any

import torch
from monai.transforms import Compose

from vessel_monai.inference.config import build, load_config
from vessel_monai.inference.evaluator import CaseEvaluator
from vessel_monai.inference.predictors import Data
from vessel_monai.io.labels import read_matching_label
from vessel_monai.io.saving import VesselSaveImaged


def segmentation_run(bundle: Path, /, **settings: Any) -> CaseEvaluator:
    return build(load_config(bundle, "inference.json", settings), "evaluator")


def measuring_run(bundle: Path, masks_dir: Path, /, **settings: Any) -> CaseEvaluator:
    """The same reading, measuring and writing, with the user's masks in place of the network's."""
    parser = load_config(bundle, "inference.json", settings)
    parser["dataset#masks_dir"] = str(masks_dir.absolute())
    writers = [step for step in build(parser, "postprocessing").transforms if isinstance(step, VesselSaveImaged)]
    return CaseEvaluator(build(parser, "dataset"), _given_masks, Compose([build(parser, "measurements"), *writers]))


def _given_masks(data: Data) -> Data:
    image = data["image"]
    masks: Data = {"pred": read_matching_label(data["mask"], image.shape[1:])}
    masks |= {"region": torch.from_numpy(image.meta["region"])} if "region" in image.meta else {}
    return data | masks | {"result": data["result"] | {"mask_source": "user"}}
