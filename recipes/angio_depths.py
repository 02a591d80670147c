"""Copies an angiography bundle with more or fewer residual convolutions at each level, to train on from."""

import argparse
import json
import shutil
from pathlib import Path

import torch

from darl_monai.networks.segmenter import VesselSegmenter
from vessel_monai.bundles import read_config
from vessel_monai.inference.predictors import weights_path

# An added block changes little at first. At 0 it would get no gradient.
FIRST_GAIN = 0.03


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--depths", type=int, nargs="+", required=True)
    options = parser.parse_args()
    sizes = read_config(options.bundle, "inference.json")["network_def"]
    torch.manual_seed(0)
    network = VesselSegmenter(sizes["widths"], options.depths, sizes["shuffle"])
    added = network.load_state_dict(torch.load(weights_path(options.bundle)), strict=False).missing_keys
    for name in added:
        if name.endswith("body.1.weight"):
            torch.nn.init.constant_(network.get_parameter(name), FIRST_GAIN)
    shutil.copytree(options.bundle, options.output)
    torch.save(network.state_dict(), weights_path(options.output))
    for name in ("inference.json", "train.json"):
        config = read_config(options.bundle, name)
        config["network_def"]["depths"] = options.depths
        (options.output / "configs" / name).write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    main()
