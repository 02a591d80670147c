import json

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from monai.data import MetaTensor

from mld_monai.inferer import ChoroidInferer, SplitChoroidd
from mld_monai.simulate import simulate_scan
from vessel_monai.bundles import bundle_path
from vessel_monai.weights import load_weights


@pytest.fixture(scope="session")
def choroid_config():
    def read(*names, bundle=None, **settings):
        bundle = bundle or bundle_path("choroid")
        parser = ConfigParser(ConfigParser.load_config_files([bundle / "configs" / f"{name}.json" for name in names]))
        parser.update({"bundle_root": str(bundle), "device": "cpu"} | json.loads(json.dumps(settings, default=str)))
        return parser

    return read


@pytest.fixture(scope="session")
def choroid_net(choroid_config):
    network = choroid_config("inference").get_parsed_content("network_def")
    return load_weights(network, bundle_path("choroid") / "models/model.pt").eval()


@pytest.fixture(scope="session")
def eye():
    return simulate_scan(3, (150, 240, 8), (0.016, 0.0045, 0.02), "swept_source", 260)


@pytest.fixture(scope="session")
def infer_choroid(choroid_net):
    """Vessels, region and facts of an (X, Y[, F]) array."""

    def infer(image, **meta):
        scan = MetaTensor(torch.from_numpy(np.array(image))[None], meta=meta)
        data = SplitChoroidd()({"image": scan, "pred": ChoroidInferer()(scan[None], choroid_net)[0]})
        return data["pred"].numpy()[0] > 0, data["region"].numpy()[0] > 0, data["result"]

    return infer


@pytest.fixture(scope="session")
def dice():
    return lambda first, second: 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="session")
def phantom():
    """Flat layers and round tubes, drawn without the simulator: image, vessels, region and spacing in mm."""
    rng = np.random.default_rng(0)
    x, z = np.arange(170)[:, None, None] * 14.0, np.arange(250)[None, :, None] * 4.0
    depth = np.broadcast_to(z - 400 - 0.04 * x, (170, 250, 7))
    region = (depth >= 0) & (depth < 280)
    vessels = np.zeros_like(region)
    for level, radius, pitch in [(195, 70, 210), (70, 32, 130)]:
        vessels |= ((x + 5 * np.arange(7)) % pitch - pitch / 2) ** 2 + (depth - level) ** 2 < radius**2
    layers = np.array([0.03, 0.65, 0.35, 0.15, 0.9, 0.55, 0.35])[np.digitize(depth, [-290, -260, -130, -35, 0, 280])]
    image = layers * np.where(vessels, 0.4, 1) * np.exp(-depth.clip(0) / 450) * rng.gamma(10, 0.1, depth.shape)
    return (255 * image.clip(0, 1)).astype(np.uint8), vessels, region, (0.014, 0.004, 0.015)
