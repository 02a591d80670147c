import mmap
import platform
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vessel_monai.training import ScanCache
from vessel_monai.training.stream import StepBatches


def test_a_large_set_is_covered_in_bounded_memory_with_few_decodings():
    alive, loads = weakref.WeakValueDictionary(), []

    def load(item):
        loads.append(item["number"])
        alive[len(loads)] = pixels = np.zeros(item["shape"], np.uint8)
        return {"pixels": pixels, "number": item["number"]}

    cache = ScanCache([{"number": n, "shape": (64, 64, 16)} for n in range(200)], load, megabytes=1)
    drawn, most_alive = set(), 0
    for index in range(6400):
        drawn.add(cache.draw(index, np.random.default_rng(index))["number"])
        most_alive = max(most_alive, len(alive))
    assert drawn == set(range(200))
    assert most_alive == 16
    assert len(loads) < 220


def test_an_item_larger_than_the_cache_is_decoded_once():
    loads = []
    cache = ScanCache([{"shape": (2000, 1000)}], lambda item: loads.append(1) or np.zeros(item["shape"]), megabytes=1)
    assert cache[0] is cache.draw(5, np.random.default_rng(0))
    assert len(loads) == 1


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 6))
def test_ranks_and_steps_use_each_sample_once(batch_size, ranks, first_step):
    streams = [iter(StepBatches(batch_size, first_step, rank, ranks)) for rank in range(ranks)]
    numbers = [number for _ in range(3) for stream in streams for number in next(stream)]
    assert numbers == list(range(first_step * ranks * batch_size, (first_step + 3) * ranks * batch_size))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads /proc, and the fault is glibc's")
def test_the_process_grows_by_little_more_than_what_is_kept():
    def resident_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20

    def load(item):
        return (torch.ones(item["shape"]) * 2 + 1).byte().numpy()

    cache = ScanCache([{"shape": (512, 512)}] * 512, load, megabytes=128)
    before = resident_megabytes()
    assert all(cache[position][0, 0] == 3 for position in range(512))
    assert resident_megabytes() - before < 1.5 * 128
