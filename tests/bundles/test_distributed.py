import os
import subprocess
import sys
from pathlib import Path

import torch

from vessel_monai.bundles import copy_bundle
from vessel_monai.training.publishing import read_history


def test_two_processes_end_with_equal_weights_and_one_of_them_writes(tmp_path, generated_samples):
    roots = {kind: copy_bundle(kind, tmp_path / kind) for kind in ("angio", "choroid")}
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--rdzv_backend=c10d"]
    command += ["--rdzv_endpoint=127.0.0.1:0", "--local_addr=127.0.0.1", Path(__file__).with_name("two_ranks.py")]
    command += [path for kind, root in roots.items() for path in (root, generated_samples(kind) / "images")]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    for root in roots.values():
        first, second = (torch.load(root / f"rank{rank}.pt") for rank in (0, 1))
        assert all(mine != theirs for mine, theirs in zip(first["losses"], second["losses"], strict=True))
        torch.testing.assert_close(first["networks"], second["networks"], rtol=0, atol=0)
        torch.testing.assert_close(torch.load(root / "models/model.pt"), first["networks"]["model"], rtol=0, atol=0)
        (former,) = root.glob("previous/*/models/model.pt")
        assert former.read_bytes() != (root / "models/model.pt").read_bytes()
        assert len(list(root.glob("runs/2*"))) == 1
        assert read_history(root)[-1]["processes"] == 2
