"""Decoded training images in bounded memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache

from vessel_monai.heap import return_freed_memory

DRAWS_PER_FRAME = 2
"""How often the average frame of a set too large for the cache is drawn, for each time that it is decoded."""

TRIM_BYTES = 16 * 2**20


def size_in_bytes(value: Any) -> int:
    """Of the arrays and tensors in `value`, through containers and attributes."""
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if isinstance(value, Mapping):
        return sum(map(size_in_bytes, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(size_in_bytes, value))
    return size_in_bytes(vars(value)) if hasattr(value, "__dict__") else 0


class ScanCache[Loaded]:
    """Keeps `load(item)` of the most recently used items, up to `megabytes` in each process.

    Args:
        items: checked items, from `SampleStream.data`.
        load: decodes and prepares one item. It must not be random.
        megabytes: the bound. A single item larger than that is kept alone.
    """

    def __init__(
        self, items: Sequence[Mapping[str, Any]], load: Callable[[Any], Loaded], megabytes: float = 512
    ) -> None:
        self.items, self._load = items, load
        self._capacity = max(1, int(megabytes * 2**20))
        self._kept: LRUCache[int, Loaded] = LRUCache(self._capacity, getsizeof=self._charge)
        self._order = np.random.default_rng(0).permutation(len(items))
        self._window: int | None = None
        self._untrimmed = 0
        frames = sum(math.prod(item["shape"][2:]) for item in items)
        self._dwell = max(1, DRAWS_PER_FRAME * frames // max(1, len(items)))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> Loaded:
        if position not in self._kept:
            self._kept[position] = self._load(self.items[position])
            self._untrimmed += self._charge(self._kept[position])
            if self._untrimmed >= TRIM_BYTES:
                self._untrimmed = 0
                return_freed_memory()
        return self._kept[position]

    def draw(self, index: int, rng: np.random.Generator) -> Loaded:
        """A random item for sample `index` of a stream.

        Uniform draws from a set larger than the cache would decode a whole volume for nearly every sample. So they
        come from a window that fits the cache, and that slides through the shuffled set as `index` grows.
        """
        if self._window is None:
            self._window = self._items_that_fit()
        start = index // self._dwell if self._window < len(self) else 0
        return self[int(self._order[(start + rng.integers(self._window)) % len(self)])]

    def _charge(self, value: Loaded) -> int:
        return min(max(1, size_in_bytes(value)), self._capacity)

    def _items_that_fit(self) -> int:
        pixels = [math.prod(item["shape"]) for item in self.items]
        largest = int(np.argmax(pixels))
        bytes_per_pixel = self._charge(self[largest]) / pixels[largest]
        fitting = int(self._capacity / (bytes_per_pixel * np.mean(pixels)))
        # Items that have just left the window need room too, until they are the least recently used.
        return len(self) if fitting >= len(self) else max(1, fitting // 2)
