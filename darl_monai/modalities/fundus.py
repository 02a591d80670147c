"""Colour and red-free fundus photographs."""

import cv2
import numpy as np
import torch

from darl_monai.modalities.framing import Framing, black_level, span
from darl_monai.modalities.modality import Modality
from darl_monai.synthesis.noise import blur
from darl_monai.synthesis.photographs import compose_photograph, degrade_photograph
from vessel_monai.measure.field_of_view import field_of_view

# The field's rim is blurred into the surround, and would pass for a vessel. In working pixels.
_RIM = 9
_WIDER_THAN_VESSELS = 45


class Fundus(Modality):
    """Shows the network the green channel, with the camera's field at `side` pixels across and its surround filled."""

    kind = "fundus"
    compose = staticmethod(compose_photograph)
    degrade = staticmethod(degrade_photograph)

    def __init__(self, side: int = 960) -> None:
        self.side = side

    def frame(self, pictures: torch.Tensor) -> Framing:
        field = field_of_view(pictures[0].cpu().numpy())
        rows, columns = (span(torch.from_numpy(field.any(axis=axis))) for axis in (1, 0))
        field = field[rows, columns]
        black = black_level(_green(pictures)[:, :, rows, columns])
        return Framing(rows, columns, self.side / max(field.shape), black, field)

    def working_grey(self, pictures: torch.Tensor, framing: Framing) -> torch.Tensor:
        assert framing.field is not None
        grey = (framing.to_working(_green(pictures)) - framing.black).clamp_(min=0).cpu().numpy()
        field = cv2.resize(framing.field.view(np.uint8), framing.working_shape[::-1], interpolation=cv2.INTER_NEAREST)
        inside = cv2.erode(field, np.ones((_RIM, _RIM), np.uint8), borderValue=(0,))
        filled = np.stack([_fill_surround(picture, inside) for picture in grey[:, 0]])
        return torch.from_numpy(filled)[:, None].to(pictures.device)

    def backgrounds(self, frames: np.ndarray) -> tuple[np.ndarray, int]:
        """No photograph is free of vessels, so what is darker than its surroundings is lifted."""
        lifted, smooth = frames[0], blur(frames[0].astype(np.float32), 1.2)
        # Where vessels crowd they darken the median itself, so it is taken again without them.
        for _ in range(3):
            level = blur(cv2.medianBlur(lifted, _WIDER_THAN_VESSELS).astype(np.float32), 3)
            lifted = (frames[0] + (level - smooth).clip(0)).clip(0, 255).round().astype(np.uint8)
        return lifted[None], 0

    def as_recorded(self, image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In colour, within a round field."""
        axis = np.linspace(-1, 1, len(image))
        field = np.hypot(axis[:, None], axis) < 0.99
        return np.dstack([0.4 + 0.55 * image, image, 0.35 * image]) * field[..., None], mask * field


def _green(pictures: torch.Tensor) -> torch.Tensor:
    return pictures[:, 1:2] if pictures.shape[1] >= 3 else pictures[:, :1]


def _fill_surround(picture: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Continue the picture smoothly beyond `inside`."""
    if not inside.any():
        return picture
    shrunk = (max(1, inside.shape[1] // 4), max(1, inside.shape[0] // 4))
    weight, light = (
        cv2.resize(plane, shrunk, interpolation=cv2.INTER_AREA)
        for plane in (inside.astype(np.float32), picture * inside)
    )
    # Each wider blur counts only where the narrower ones no longer reach.
    spread = [
        blur(plane, 1) + 1e-2 * blur(plane, 6) + 1e-4 * blur(plane, 24) + 1e-6 * float(plane.mean())
        for plane in (light, weight)
    ]
    return np.where(inside, picture, cv2.resize(spread[0] / spread[1], inside.shape[::-1]))
