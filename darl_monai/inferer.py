"""From a scan of any size to its vessel mask."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from scipy.special import logit

from darl_monai.modalities import Modality
from darl_monai.modalities.framing import Framing, as_pictures, resize
from vessel_monai.errors import InputError
from vessel_monai.inference.predictors import folded
from vessel_monai.precision import fastest_precision

Network = Callable[..., torch.Tensor]


class DarlInferer(Inferer):
    """Takes (batch, channel, X, Y[, frame]) grey values in any unit; returns (batch, 1, X, Y[, frame]) of 0 and 1.

    Args:
        modality: the kind of picture.
        threshold: the probability from which a pixel is vessel.
        link_threshold: a lower one, from which a pixel joins pieces into one, without being vessel itself.
        smallest_piece: pieces of fewer working pixels are dropped.
        gpu_frames: frames of a cine that a GPU takes at once. A CPU is fastest with one, which fits its cache.
    """

    def __init__(
        self,
        modality: Modality,
        threshold: float = 0.5,
        link_threshold: float = 0.5,
        smallest_piece: int = 0,
        gpu_frames: int = 32,
    ) -> None:
        for name, value in {"threshold": threshold, "link_threshold": link_threshold}.items():
            if not (isinstance(value, float) and 0 < value < 1):
                raise InputError(f"{name} is {value!r}; it must lie between 0 and 1")
        self.modality, self.smallest_piece, self.gpu_frames = modality, smallest_piece, gpu_frames
        self.level, self.link_level = float(logit(threshold)), float(logit(min(threshold, link_threshold)))

    @torch.no_grad()
    def __call__(self, inputs: torch.Tensor, network: Network, *args: Any, **kwargs: Any) -> torch.Tensor:
        network = folded(network)
        plain = inputs.as_tensor() if isinstance(inputs, MetaTensor) else inputs
        masks = [self._segment(as_pictures(scan), network) for scan in plain]
        batch = (masks[0][None] if len(masks) == 1 else torch.stack(masks)).permute(0, 3, 2, 1)[:, None]
        batch = batch if inputs.ndim == 5 else batch[..., 0]
        return MetaTensor(batch).copy_meta_from(inputs, copy_attr=False) if isinstance(inputs, MetaTensor) else batch

    def _segment(self, pictures: torch.Tensor, network: Network) -> torch.Tensor:
        framing = self.modality.frame(pictures)
        masks = torch.zeros((len(pictures), *pictures.shape[2:]), dtype=torch.uint8)
        at_once = self.gpu_frames if pictures.is_cuda else 1
        for part, destination in zip(pictures.split(at_once), masks.split(at_once), strict=True):
            grey = self.modality.working_grey(part, framing)
            with fastest_precision(grey.device):
                logits = network(grey)
            destination[:, framing.rows, framing.columns] = self._decide(logits.float(), framing)
        return masks

    def _decide(self, logits: torch.Tensor, framing: Framing) -> torch.Tensor:
        """The mask at the scan's own size. Enlarging the logits, not the mask, keeps its edges smooth."""
        logits = resize(logits, framing.shape)[:, 0]
        masks, links = ((logits > level).contiguous().cpu().numpy() for level in (self.level, self.link_level))
        if framing.field is not None:
            masks &= framing.field
        smallest = self.smallest_piece / framing.zoom**2
        return torch.from_numpy(np.stack([_without_specks(*pair, smallest) for pair in zip(masks, links, strict=True)]))


def _without_specks(mask: np.ndarray, links: np.ndarray, smallest: float) -> np.ndarray:
    """`mask` as uint8, less what has fewer than `smallest` pixels within one connected piece of `links`."""
    _, pieces = cv2.connectedComponents(links.view(np.uint8), connectivity=8)
    members = pieces[mask]
    kept = np.zeros(mask.shape, np.uint8)
    kept[mask] = (np.bincount(members) >= smallest)[members]
    return kept
