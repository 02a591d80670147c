"""A bundle small enough to run hundreds of times: it marks what is darker than its surroundings."""

import json
from pathlib import Path

import numpy as np
import torch
from monai.inferers import Inferer
from monai.transforms import Transform
from PIL import Image
from torch import nn

from vessel_monai.bundles import bundle_path

ROWS, COLUMNS = 40, 56


def vessel_truth(shift=0, rows=ROWS, columns=COLUMNS):
    """An L that no flip or transpose maps onto itself."""
    truth = np.zeros((rows, columns), np.uint8)
    truth[6 + shift : 10 + shift, 5:45] = 1
    truth[6 + shift : 30, 41:45] = 1
    return truth


def angiogram(shift=0, seed=0, **size):
    truth = vessel_truth(shift, **size)
    return (200 - 120 * truth + np.random.default_rng(seed).integers(-8, 9, truth.shape)).astype(np.uint8)


def cine(frames=5):
    return np.stack([angiogram(frame % 5, frame) for frame in range(frames)])


def cine_truth(frames=5):
    return np.stack([vessel_truth(frame % 5) for frame in range(frames)])


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return Path(path)


def load(path):
    return np.array(Image.open(path))


def network():
    return nn.Sequential(nn.Conv2d(1, 1, 1, bias=False), nn.BatchNorm2d(1))


class FrameInferer(Inferer):
    def __init__(self, threshold):
        self.threshold = threshold

    def __call__(self, inputs, network):
        grey = inputs.as_tensor()[0].float().mean(0)
        grey = (grey - grey.min()) / (grey.max() - grey.min())
        frames = torch.atleast_3d(grey).permute(2, 0, 1)[:, None]
        marked = network(frames)[:, 0].permute(1, 2, 0).sigmoid() > self.threshold
        return marked.to(torch.uint8).reshape(1, 1, *grey.shape)


class WholeRegiond(Transform):
    def __call__(self, data):
        region = data["image"].meta.get("region", np.ones(data["pred"].shape, np.uint8))
        return {**data, "region": torch.as_tensor(region)}


def write_weights(bundle, gain=-10.0):
    weights = network()
    weights[0].weight.data.fill_(gain)
    weights[1].running_mean.fill_(gain / 2)
    torch.save(weights.state_dict(), bundle / "models/model.pt")


def make_bundle(folder, kind="angio"):
    """The shipped angiography configs, around the toy network."""
    shipped = bundle_path("angio") / "configs"
    config = json.loads((shipped / "inference.json").read_text())
    measuring = {"angio": "MeasureAngiogramd", "fundus": "MeasureFundusd", "choroid": "MeasureChoroidd"}[kind]
    steps = config["postprocessing"]["transforms"]
    finishing = [{"_target_": "toy_inference.WholeRegiond"}] if kind == "choroid" else []
    config["postprocessing"]["transforms"] = finishing + steps[steps.index("@measurements") :]
    config |= {
        "kind": kind,
        "threshold": 0.5,
        "network_def": {"_target_": "toy_inference.network"},
        "inferer": {"_target_": "toy_inference.FrameInferer", "threshold": "@threshold"},
        "measurements": {"_target_": f"vessel_monai.measure.{measuring}"},
    }
    for name in ("configs", "models"):
        (folder / name).mkdir(parents=True)
    (folder / "configs/inference.json").write_text(json.dumps(config))
    (folder / "configs/evaluate.json").write_bytes((shipped / "evaluate.json").read_bytes())
    (folder / "configs/metadata.json").write_text(json.dumps({"version": "1.2.3"}))
    write_weights(folder)
    return folder
