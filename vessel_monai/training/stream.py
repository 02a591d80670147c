"""An endless, repeatable stream of training samples."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from vessel_monai.training.checking import check_training_data


class SampleStream(Dataset):
    """Sample i depends on `(seed, i)` alone, so a resumed run, any number of workers and every rank agree on it.

    Args:
        data: items `{"image": path}` or `{"image": path, "label": path}`. They are checked here, and `self.data`
            holds the usable ones with their `shape`, (X, Y) or (X, Y, F), added.
        seed: of the whole stream.
    """

    def __init__(self, data: Sequence[Mapping[str, Any]], seed: int = 0) -> None:
        self.data = check_training_data(data)
        self.seed = seed

    def sample(self, index: int, rng: np.random.Generator) -> dict[str, Any]:
        """Arrays or tensors of fixed shapes, with every random choice taken from `rng`."""
        raise NotImplementedError

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.sample(index, np.random.default_rng([self.seed, index]))


class StepBatches:
    """The sample numbers of each step from `first_step` on. No two steps or ranks share one."""

    def __init__(self, batch_size: int, first_step: int, rank: int, ranks: int) -> None:
        self.batch_size, self.first_step, self.rank, self.ranks = batch_size, first_step, rank, ranks

    def __iter__(self) -> Iterator[list[int]]:
        for step in count(self.first_step):
            start = (step * self.ranks + self.rank) * self.batch_size
            yield list(range(start, start + self.batch_size))
