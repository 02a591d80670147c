"""The demo: a bundle generates its own samples, and segments them."""

from pathlib import Path

import skimage.data
from PIL import Image

from vessel_monai.bundles import bundle_path
from vessel_monai.errors import tell
from vessel_monai.inference.config import build, load_config
from vessel_monai.inference.runs import segmentation_run


def run_demo(kind: str, folder: Path) -> Path:
    """Fill `folder`/samples, unless it is there, and `folder`/results. Returns the report."""
    bundle, samples, results = bundle_path(kind), folder / "samples", folder / "results"
    if not samples.exists():
        tell(f"{kind}: generating samples")
        # Under another name until complete, so that an interrupted demo starts again.
        unfinished = folder / ".samples"
        build(load_config(bundle, "samples.json", {"output_dir": unfinished}), "samples")
        if kind == "fundus":
            # A real eye, by Mikael Häggström (CC0). It has no label, so it stays out of images/.
            Image.fromarray(skimage.data.retina()).save(unfinished / "real_retina.png", compress_level=1)
        unfinished.rename(samples)
    table = samples / "cases.csv"
    cases = table if table.exists() else None
    inputs = sorted([*(samples / "images").iterdir(), *samples.glob("*.png")])
    segmentation_run(bundle, dataset_dir=inputs, output_dir=results, cases=cases).run()
    return results / "report.html"
