"""The four ways to segment, each timed from outside, with its peak memory."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

from vessel_monai.bundles import BUNDLE_NAMES, bundle_path

COMMAND = Path(sys.executable).with_name("vessel-monai")
# A process inherits its parent's peak memory, so a small one stands between the benchmark and what it measures.
LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([seconds, megabytes, done.returncode, done.stdout, done.stderr]))
"""
PYTHON_CALL = """
import json, sys, time, vessel_monai
def seconds(paths):
    start = time.perf_counter()
    for path in paths:
        vessel_monai.segment(sys.argv[1], path)
    return time.perf_counter() - start
small, large = json.loads(sys.argv[2])
seconds(small)
print(json.dumps([seconds(small), seconds(large)]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    printed: str = ""


def process(*words, status=0):
    launched = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, words)], capture_output=True, check=True)
    seconds, megabytes, returned, printed, errors = json.loads(launched.stdout)
    if returned != status:
        raise SystemExit(f"{' '.join(map(str, words))} ended with status {returned}:\n{errors}")
    return Cost(seconds, megabytes, printed)


def command(kind, *folders):
    """Like each interface, it returns the cost of segmenting each folder of inputs."""
    with tempfile.TemporaryDirectory() as output:
        return [
            process(COMMAND, "segment", kind, path, "--stack=never", "-o", f"{output}/{path.name}") for path in folders
        ]


def bundle_run(kind, *folders):
    bundle = bundle_path(kind)
    start = [sys.executable, "-m", "monai.bundle", "run", "inference", "--stack=never", f"--bundle_root={bundle}"]
    start.append(f"--config_file={bundle}/configs/inference.json")
    with tempfile.TemporaryDirectory() as output:
        return [process(*start, f"--dataset_dir={path}", f"--output_dir={output}/{path.name}") for path in folders]


def python_call(kind, *folders):
    """From file to memory, with the weights already loaded."""
    paths = [sorted(map(str, folder.iterdir())) for folder in folders]
    whole = process(sys.executable, "-c", PYTHON_CALL, kind, json.dumps(paths))
    return [Cost(seconds, whole.megabytes) for seconds in json.loads(whole.printed)]


@contextmanager
def label_server(python, studies):
    """An interface that asks a MONAI Label server of its own for the masks of files in `studies`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    opener = build_opener(ProxyHandler({}))

    def ask(path, method="POST"):
        return opener.open(Request(f"http://127.0.0.1:{port}/{path}", method=method)).read()

    def infer(kind, folder):
        start = time.perf_counter()
        for path in sorted(folder.iterdir()):
            ask(f"infer/{BUNDLE_NAMES[kind]}?output=image&image={path.name.partition('.')[0]}")
        status = Path(f"/proc/{server.pid}/status").read_text()
        return Cost(time.perf_counter() - start, int(status.partition("VmHWM:")[2].split()[0]) / 2**10)

    def interface(kind, *folders):
        infer(kind, folders[0])  # loads the weights
        return [infer(kind, folder) for folder in folders]

    words = [python, "-m", "vessel_monai.label_server", studies, "--port", str(port)]
    with tempfile.TemporaryDirectory() as home, open(f"{home}/log", "w") as log:
        server = subprocess.Popen(words, cwd=home, stdout=log, stderr=log)
        try:
            while True:
                try:
                    ask("info/", "GET")
                    break
                except OSError:
                    if server.poll() is not None:
                        raise SystemExit(Path(log.name).read_text()) from None
                    time.sleep(0.5)
            yield interface
        finally:
            server.terminate()
            server.wait()
