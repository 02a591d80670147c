"""Time every feature through each interface, with its peak memory and its ratio to a baseline from the same run.

Run it on an idle machine. `--scale 10` makes the large inputs ten times as large, to show how the cost grows.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import metrics_speed
import mld_speed
import numpy as np
import speed_interfaces as interfaces
import torch
from skimage.filters import frangi
from speed_inputs import SIDE, Inputs
from speed_interfaces import COMMAND, process
from speed_steps import step_seconds
from torch.utils.flop_counter import FlopCounterMode

import vessel_monai
from darl_monai.networks.darl import DarlNetwork
from darl_monai.networks.turning import both_ways_up
from vessel_monai.bundles import KINDS, bundle_path
from vessel_monai.inference import Pipeline, pick_device
from vessel_monai.metrics import score_pair
from vessel_monai.precision import fastest_precision, has_bfloat16
from vessel_monai.training.publishing import read_history

WORKS = {"frames": "angio", "cine": "angio", "fundus": "fundus", "volume": "choroid"}
ROWS = ("start", *WORKS, "memory", "network", "generate", "metrics", "training", "steps")
INTERFACES = {"command": interfaces.command, "bundle": interfaces.bundle_run, "python": interfaces.python_call}
TRAINING_MINUTES = 1


def show(what, seconds, megabytes=None, note=""):
    memory = "" if megabytes is None else f"{megabytes:,.0f} MB"
    print(f"  {what:<42}{seconds:>10.4g} s{memory:>11}  {note}", flush=True)


def timed(work, repeats=1):
    """The result, and the shortest of `repeats` wall times."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        with torch.no_grad():
            result = work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return result, min(times)


def start(inputs):
    show("--help", *min(process(COMMAND, "--help") for _ in range(3))[:2])
    wrong_call = (COMMAND, "segment", "angio", inputs.root / "missing", "--output", inputs.root / "none")
    show("a wrong call", *min(process(*wrong_call, status=2) for _ in range(3))[:2])
    small = inputs.root / "start"
    small.mkdir()
    inputs.write_stills("angio", small, 1)
    baseline = min(process(sys.executable, "-c", "import monai.bundle") for _ in range(2))
    show("import monai.bundle", *baseline[:2])
    cost = min(interfaces.command("angio", small)[0] for _ in range(2))
    show("one frame, whole process", *cost[:2], f"{cost.seconds - baseline.seconds:+.2f} s")


@cache
def paper_network_seconds():
    paper = DarlNetwork().eval()
    timed(lambda: paper(torch.rand(1, 1, 64, 64)))
    return timed(lambda: paper(torch.rand(1, 1, SIDE, SIDE)))[1]


def baselines(work, inputs):
    """{name: seconds} for each added frame of a cine, or for the whole volume."""
    if work == "volume":
        return {"the paper-size segmenter": inputs.added(work) * mld_speed.paper_segmenter_seconds()}
    if work != "cine":
        return {}
    frame = inputs.pictures("angio")[0] / np.float32(255)
    return {
        "the paper-size network": paper_network_seconds(),
        "Frangi at five scales": timed(lambda: frangi(frame, sigmas=(1, 3, 5, 7, 9)), 2)[1],
    }


def segmenting(work, folders, inputs, ways):
    slow = baselines(work, inputs)
    for name, seconds in slow.items():
        show(name, seconds)
    for name, interface in ways.items():
        small, large = interface(WORKS[work], *folders)
        show(f"{name}: the small input", *small[:2])
        if work == "volume":
            what, seconds = f"{inputs.added(work)} B-scans", large.seconds
        else:
            what, seconds = f"each of {inputs.added(work)} more", (large.seconds - small.seconds) / inputs.added(work)
        ratios = ", ".join(f"{baseline / seconds:.0f}× {name}" for name, baseline in slow.items())
        show(f"{name}: {what}", seconds, large.megabytes, ratios)


def network(inputs):
    device = pick_device()
    batch = 32 if device.type == "cuda" else 1
    plain = torch.nn.Conv2d(128, 128, 3, padding=1).to(device, memory_format=torch.channels_last)
    features = torch.rand(batch, 128, 128, 128, device=device).to(memory_format=torch.channels_last)
    predictor = Pipeline(bundle_path("angio")).predictor
    ours = partial(both_ways_up, predictor.network) if predictor.inferer.half_turn else predictor.network
    pictures = torch.rand(batch, 1, SIDE, SIDE, device=device)
    for what, module, given in (
        ("a large plain convolution", plain, features),
        (f"the angiography network, {batch} × {SIDE}²", ours, pictures),
    ):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            module(given)
        with fastest_precision(device):
            seconds, work = timed(partial(module, given), 10)[1], counter.get_total_flops() / 1e9
        show(what, seconds, note=f"{work:.1f} GFLOP, {work / seconds:.0f} GFLOP/s")
    show(
        "the paper-size network", paper_network_seconds(), note=f"{batch * paper_network_seconds() / seconds:.0f}× ours"
    )


def generate(inputs):
    paper, ours = mld_speed.paper_sampler_seconds(), mld_speed.generated_bscan_seconds()
    show("the paper-size sampler, from one step", paper)
    show("a generated B-scan", ours, note=f"{paper / ours:,.0f}×")


def metrics(inputs):
    pair = metrics_speed.choroid_like_pair(inputs.volume_shape())
    for name, baseline in (("ccr", metrics_speed.scipy_ccr), ("hd95", metrics_speed.monai_hd95)):
        expected, slow = timed(partial(baseline, *pair))
        scores, fast = timed(partial(score_pair, *pair, metrics_speed.SPACING, [name]), 2)
        np.testing.assert_allclose(scores[name], expected, rtol=1e-5)
        show(baseline.__name__, slow)
        show(name, fast, note=f"{slow / fast:.1f}×, equal values")


def memory(inputs):
    """The Python call on arrays, with its measurements."""
    cine = inputs.cine(2 + inputs.added("cine"))
    seconds = timed(partial(vessel_monai.segment, "angio", cine), 4)[1]
    show(f"a cine of {len(cine)} frames", seconds, note=f"{len(cine) / seconds:.0f} frames a second")
    volume = np.ascontiguousarray(mld_speed.simulated_volume(inputs.volume_shape()).T)
    seconds = timed(partial(vessel_monai.segment, "choroid", volume, spacing=mld_speed.SPACING_MM), 3)[1]
    show(f"a volume of {len(volume)} B-scans", seconds)


def training(inputs):
    for kind in KINDS:
        new = inputs.root / f"trained_{kind}"
        cost = process(COMMAND, "train", kind, inputs.samples(kind), "-o", new, "--minutes", TRAINING_MINUTES)
        stages = read_history(new)[-1]["stages"].values()
        steps, waiting, stepping = (
            sum(stage[key] for stage in stages) for key in ("steps", "minutes_waiting_for_samples", "minutes")
        )
        note = f"{steps} steps, {waiting / stepping:.0%} of them data and synthesis"
        show(f"{kind}, --minutes {TRAINING_MINUTES}", *cost[:2], note)


def steps(inputs):
    """On a GPU, DARL's steps as they run by default and as CUDA graphs, beside eager float32."""
    if pick_device().type != "cuda":
        return
    for recipe, (overlays, count) in {"paper-size": (["paper.json"], 24), "default": ([], 96)}.items():
        eager = step_seconds(inputs.samples("angio"), overlays, count, amp=False)
        show(f"a {recipe} step, eager float32", eager)
        for name, graphs in (("", False), (", as a CUDA graph", True)):
            ours = step_seconds(inputs.samples("angio"), overlays, count, graphs=graphs)
            show(f"a {recipe} step{name}", ours, note=f"{eager / ours:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--interfaces", nargs="+", choices=[*INTERFACES, "label"], default=[*INTERFACES, "label"])
    parser.add_argument("--scale", type=float, default=1, help="the size of the large inputs, relative to the usual")
    parser.add_argument("--label-env", type=Path, default=Path(".venv-label"), help="what `make label` installed")
    arguments = parser.parse_args()
    print(f"torch {torch.__version__} on {pick_device()}, {torch.get_num_threads()} threads")
    print(f"bfloat16: {has_bfloat16(pick_device())}; baselines are eager float32 on the CPU")
    ways = {name: interface for name, interface in INTERFACES.items() if name in arguments.interfaces}
    with tempfile.TemporaryDirectory() as root, ExitStack() as servers:
        inputs = Inputs(Path(root), arguments.scale)
        folders = {work: inputs.make(work) for work in WORKS if work in arguments.rows}
        if folders and "label" in arguments.interfaces:
            if (python := arguments.label_env.absolute() / "bin/python").exists():
                ways["label"] = servers.enter_context(interfaces.label_server(python, inputs.studies()))
            else:
                print(f"MONAI Label is left out: there is no {arguments.label_env}")
        others = {row.__name__: row for row in (start, memory, network, generate, metrics, training, steps)}
        for row in arguments.rows:
            print(row)
            if row in WORKS:
                segmenting(row, folders[row], inputs, ways)
            else:
                others[row](inputs)


if __name__ == "__main__":
    main()
