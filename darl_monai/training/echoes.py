"""Samples seen again in other orientations, which teach nearly as much as new ones and cost nothing to make."""

from collections.abc import Callable

import torch
from cachetools import FIFOCache

from darl_monai.training.adversarial import Tensors

ORIENTATIONS = 8
LAG = 12
"""Steps between one view of a sample and the next."""


class Echoes:
    """Adds to each step's new samples those of earlier steps, so that each is seen `views` times.

    Args:
        views: from 1 to `ORIENTATIONS`.
        remake: gives the new samples of an earlier step, which a resumed run has not seen.
    """

    def __init__(self, views: int, remake: Callable[[int], Tensors]) -> None:
        self.views, self.remake = views, remake
        self._past: FIFOCache[int, Tensors] = FIFOCache(LAG * views)

    def __call__(self, step: int, new: Tensors) -> Tensors:
        self._past[step] = new
        steps = [step - view * LAG if step >= view * LAG else step for view in range(self.views)]
        batches = [self._past.get(earlier) or self.remake(earlier) for earlier in steps]
        return {name: torch.cat([_oriented(batch[name], view) for view, batch in enumerate(batches)]) for name in new}


def _oriented(part: torch.Tensor, view: int) -> torch.Tensor:
    if part.ndim < 4:
        return part
    # In this order the first few views differ most.
    return (part.mT if view % 2 else part).flip([axis for axis, bit in ((2, 2), (3, 4)) if view & bit])
