"""A bundle's inference without an engine."""

import os
from typing import Any

import torch
from monai.transforms import Compose, SaveImaged

from vessel_monai.inference.config import build, load_config
from vessel_monai.inference.predictors import Data, NetworkPredictor


class Pipeline:
    """The preprocessing, network, inferer and postprocessing of inference.json, built once. It writes no file.

    Call it with `{"image": path or array}`, from any thread. `settings` replace the config's own.
    """

    def __init__(self, bundle_root: str | os.PathLike[str], **settings: Any) -> None:
        parser = load_config(bundle_root, "inference.json", settings)
        self.kind = parser["kind"]
        # A new network draws its first weights from the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            network = build(parser, "network_def")
        self.preprocessing = build(parser, "preprocessing")
        self.predictor = NetworkPredictor(bundle_root, network, build(parser, "inferer"), build(parser, "device"))
        steps = build(parser, "postprocessing").transforms
        self.postprocessing = Compose([step for step in steps if not isinstance(step, SaveImaged)])

    def __call__(self, data: Data) -> Data:
        return self.postprocessing(self.predictor(self.preprocessing(data)))
