"""How long a stage trains, and the learning rate along the way."""

import math
from collections.abc import Callable
from dataclasses import dataclass

WARM_UP_SHARE = 0.04
LOWEST_RATE = 0.02


@dataclass(frozen=True)
class Budget:
    """A fixed number of steps if `steps` is given, or else `seconds` of stepping."""

    seconds: float = 0.0
    steps: int | None = None

    def progress(self, steps: int, seconds: float) -> float:
        return min(1.0, steps / self.steps if self.steps else seconds / self.seconds)


def cosine(progress: float) -> float:
    """The share of the peak learning rate: a short linear warm-up, then half a cosine."""
    if progress < WARM_UP_SHARE:
        height = progress / WARM_UP_SHARE
    else:
        height = (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2
    return LOWEST_RATE + (1 - LOWEST_RATE) * height


def constant(progress: float) -> float:
    return 1.0


SCHEDULES: dict[str, Callable[[float], float]] = {"cosine": cosine, "constant": constant}
