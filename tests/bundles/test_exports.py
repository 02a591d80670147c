"""The export commands of docs/integrations.md, with results checked at sizes other than the one exported."""

import re
import shlex
from pathlib import Path

import fire
import monai.bundle
import onnxruntime
import torch

from vessel_monai.bundles import read_config

DOCS = Path(__file__).parents[2] / "docs/integrations.md"
SIZES = [(1, 64, 64), (2, 93, 50), (1, 130, 201)]


def run_documented(command):
    (arguments,) = re.findall(rf"^python -m monai\.bundle {command} (.*)", DOCS.read_text().replace("\\\n", ""), re.M)
    fire.Fire(getattr(monai.bundle, command), shlex.split(arguments))


def assert_matches_eager(root, exported):
    eager = monai.bundle.load(root.name, bundle_dir=root.parent, workflow_type="inference", device="cpu").eval()
    described = read_config(root, "metadata.json")["network_data_format"]["inputs"]["image"]
    low, high = described["value_range"]
    generator = torch.Generator().manual_seed(0)
    for batch, *size in SIZES:
        image = low + (high - low) * torch.rand(batch, described["num_channels"], *size, generator=generator)
        with torch.no_grad():
            torch.testing.assert_close(exported(image), eager(image), rtol=1e-3, atol=2e-3)


def test_torchscript_matches_at_any_size(root, monkeypatch):
    monkeypatch.chdir(root)
    run_documented("ckpt_export")
    assert_matches_eager(root, torch.jit.load("models/model.ts"))


def test_onnx_matches_at_any_size(root, monkeypatch):
    monkeypatch.chdir(root)
    run_documented("onnx_export")
    session = onnxruntime.InferenceSession("models/model.onnx", providers=["CPUExecutionProvider"])
    assert_matches_eager(root, lambda image: torch.from_numpy(session.run(None, {"image": image.numpy()})[0]))
