"""What DARL needs to know about a kind of picture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch

from darl_monai.modalities.framing import Framing
from darl_monai.synthesis.composite import Composite


class Modality(ABC):
    """Tensors are (frame, channel, row, column). Arrays are at the working size, from 0 to 1, with dark vessels."""

    kind: str
    side: int
    """The working size, in pixels across."""

    @abstractmethod
    def frame(self, pictures: torch.Tensor) -> Framing:
        """Find the anatomy in a whole scan."""

    @abstractmethod
    def working_grey(self, pictures: torch.Tensor, framing: Framing) -> torch.Tensor:
        """The network's input for some or all of the scan's frames."""

    @abstractmethod
    def backgrounds(self, frames: np.ndarray) -> tuple[np.ndarray, int]:
        """Pictures without vessels, made from one scan's frames; and how many of its first frames are such."""

    @abstractmethod
    def compose(self, rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> Composite:
        """Random vessels over a mix of up to two `backgrounds` and drawn anatomy."""

    def compose_lesson(self, rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> Composite:
        """As `compose`, but for training, where a picture need not show a patient."""
        return self.compose(rng, backgrounds, size)

    @abstractmethod
    def degrade(
        self, rng: np.random.Generator, image: np.ndarray, backgrounds: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same vessels, harder to see; and which pixels stay in the field."""

    def degrade_labelled(
        self, rng: np.random.Generator, image: np.ndarray, label: np.ndarray, backgrounds: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `degrade`, and the label that then fits."""
        return *self.degrade(rng, image, backgrounds), label

    def as_recorded(self, image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A whole synthetic picture and its mask as a device would store them."""
        return image, mask
