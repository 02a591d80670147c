import platform
import subprocess
import sys

import pytest

COUNT_FRESH_PAGES = """
import resource, torch
from vessel_monai.inference.predictors import for_inference
from vessel_monai.networks import ShuffleUNet

network, frames = for_inference(ShuffleUNet(widths=[32, 64], shuffle=4)), torch.rand(2, 1, 512, 512)
for _ in range(20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    network(frames)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other C libraries have other rules")
def test_a_network_reuses_the_memory_of_its_last_call():
    counts = subprocess.check_output([sys.executable, "-c", COUNT_FRESH_PAGES], text=True).split()
    pages_of_one_layer = 2 * 32 * 128 * 128 * 4 // 4096
    assert sum(map(int, counts[10:])) < 3 * pages_of_one_layer
