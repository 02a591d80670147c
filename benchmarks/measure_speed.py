"""Time measuring and reporting beside segmenting, for a frame, a cine, a photograph and a volume."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from mld_monai.simulate import simulate_scan
from vessel_monai import report
from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build, load_config
from vessel_monai.inference.pipeline import Pipeline
from vessel_monai.io.masks import write_png
from vessel_monai.io.results import result_path, to_json
from vessel_monai.measure.phantoms import healthy_tree, radiograph

OCT_SPACING = (0.015, 0.003125, 0.015)


def simulated_inputs():
    rng = np.random.default_rng(0)
    trees = [tube for heading in (0.2, 0.8, 1.3) for tube in healthy_tree(rng, (30, 30), heading, 16)]
    frame = radiograph(rng, trees, (512, 512))[0]
    yield "angio", "512² frame", {"image": frame}
    yield "angio", "cine of 60 frames", {"image": np.stack([frame] * 60)}
    b_scans = simulate_scan(0, (400, 640, 20), OCT_SPACING, "swept_source", 280).image.T
    volume = np.concatenate([b_scans, b_scans[::-1]] * 10)
    yield "choroid", "B-scan", {"image": volume[0], "spacing_mm": OCT_SPACING[:2]}
    yield "choroid", "400×640×400 volume", {"image": volume, "spacing_mm": OCT_SPACING}


def report_on(data, folder):
    pictures, card = report.draw_case(data), report.card_path(folder, "case")
    card.parent.mkdir(exist_ok=True)
    card.write_bytes(pictures.card)
    for ending, picture in pictures.files.items():
        write_png(folder / f"case{ending}.png", picture)
    result_path(folder, "case").write_text(to_json(data["result"] | {"record": {}}))
    report.write_report(folder, ["case"], {})


def timed(clock, repeats, function, *arguments):
    """The result, and the least time that it took."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = function(*arguments)
        seconds.append(clock() - start)
    return result, min(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photograph", type=Path, nargs="*", default=[], help="fundus photographs to time as well")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine, with one thread")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.processor_time else time.perf_counter
    photographs = [("fundus", path.name, {"image": path}) for path in arguments.photograph]
    print("\nInput | segmenting (s) | measuring (s) | reporting (s) | measuring and reporting over segmenting")
    print("|".join(["---"] * 5))
    for kind, title, request in (*simulated_inputs(), *photographs):
        pipeline = Pipeline(bundle_path(kind))
        measure = build(load_config(bundle_path(kind), "inference.json", {}), "measurements")
        repeats = 1 if "volume" in title else 3
        data, whole = timed(clock, repeats, pipeline, request)
        # Postprocessing ends by dropping the channel of a picture's mask.
        data["pred"] = data["pred"].reshape(1, *data["image"].shape[1:])
        data, measuring = timed(clock, repeats, measure, data)
        with tempfile.TemporaryDirectory() as folder:
            _, reporting = timed(clock, repeats, report_on, data, Path(folder))
        segmenting = whole - measuring
        ratio = (measuring + reporting) / segmenting
        print(f"{title} | {segmenting:.3f} | {measuring:.3f} | {reporting:.3f} | {ratio:.2f}")


if __name__ == "__main__":
    main()
