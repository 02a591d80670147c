import importlib
from pathlib import Path

import pytest
import torch


@pytest.mark.parametrize("name", ["PathA", "WithoutDiffusion", "WithoutSwitching"])
def test_an_ablated_network_takes_a_frame_whose_shutters_were_cut_off(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    sizes = {"diffusion_width": 8, "multipliers": (1, 1, 2, 2), "attention_levels": (), "generator_width": 8}
    network = getattr(importlib.import_module("darl_ablations"), name)(**sizes, spade_width=8)
    assert network(torch.rand(1, 1, 57, 83)).shape == (1, 1, 57, 83)
