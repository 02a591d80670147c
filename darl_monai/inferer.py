"""From a scan of any size to its vessel mask."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from scipy.special import logit

from darl_monai.modalities import Modality
from darl_monai.modalities.framing import Framing, as_pictures, shift
from darl_monai.networks.turning import both_ways_up
from vessel_monai.errors import InputError
from vessel_monai.inference.predictors import folded
from vessel_monai.precision import fastest_precision
from vessel_monai.settings import switch

Network = Callable[..., torch.Tensor]

# Of a long, small piece's linked pixels. A lone line that the network marks less surely is a catheter or a rib.
_SURE_SHARE = 2 / 3


class DarlInferer(Inferer):
    """Takes (batch, channel, X, Y[, frame]) grey values in any unit; returns (batch, 1, X, Y[, frame]) of 0 and 1.

    Args:
        modality: the kind of picture.
        threshold: the probability from which a pixel is vessel.
        link_threshold: a lower one, from which a pixel joins pieces into one, without being vessel itself.
        smallest_piece: pieces of fewer working pixels are dropped.
        gpu_frames: frames of a cine that a GPU takes at once. A CPU is fastest with one, which fits its cache.
        half_turn: also show the network each picture turned by 180°, and average the two answers.
        long_piece: a piece that spans this many working pixels, and has as many, is kept although it is small, if
            it is mostly above `threshold`.
    """

    def __init__(
        self,
        modality: Modality,
        threshold: float = 0.5,
        link_threshold: float = 0.5,
        smallest_piece: int = 0,
        gpu_frames: int = 32,
        half_turn: bool = False,
        long_piece: int | None = None,
    ) -> None:
        for name, value in {"threshold": threshold, "link_threshold": link_threshold}.items():
            if not (isinstance(value, float) and 0 < value < 1):
                raise InputError(f"{name} is {value!r}; it must lie between 0 and 1")
        self.modality, self.smallest_piece, self.gpu_frames = modality, smallest_piece, gpu_frames
        self.long_piece = long_piece or math.inf
        self.half_turn = switch("half_turn", half_turn)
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
        offset = getattr(network, "label_offset", torch.zeros(2)).tolist()
        masks = np.zeros((len(pictures), *pictures.shape[2:]), np.uint8)
        at_once = self.gpu_frames if pictures.is_cuda else 1
        tidy = partial(self._mark, framing=framing)
        tidying: Iterable[None] = ()
        # Each batch is tidied while the network works on the next.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for first in range(0, len(pictures), at_once):
                part = slice(first, first + at_once)
                logits = self._logits(pictures[part], network, framing, offset)
                list(tidying)
                tidying = pool.map(tidy, logits, masks[part, framing.rows, framing.columns])
            list(tidying)
        return torch.from_numpy(masks)

    def _logits(self, pictures: torch.Tensor, network: Network, framing: Framing, offset: list[float]) -> np.ndarray:
        grey = self.modality.working_grey(pictures, framing)
        with fastest_precision(grey.device):
            logits = both_ways_up(network, grey) if self.half_turn else network(grey).float()
        return shift(logits, *offset)[:, 0].contiguous().cpu().numpy()

    def _mark(self, logits: np.ndarray, mask: np.ndarray, framing: Framing) -> None:
        """Fill `mask`, which has the scan's own size. Enlarging the logits keeps its edges smooth."""
        np.greater(framing.from_working(self._without_specks(logits)), self.level, out=mask.view(bool))
        if framing.field is not None:
            mask &= framing.field.view(np.uint8)

    def _without_specks(self, logits: np.ndarray) -> np.ndarray:
        """Lowered where a connected piece above `link_threshold` is small, and short or unsure."""
        marked = logits > self.level
        _, pieces = cv2.connectedComponents((logits > self.link_level).view(np.uint8), connectivity=8)
        members = pieces[marked].astype(np.intp)
        areas = np.bincount(members)
        keep = areas >= self.smallest_piece
        for piece in np.flatnonzero(~keep & (areas >= self.long_piece)):
            linked = pieces == piece
            span = math.hypot(*cv2.boundingRect(linked.view(np.uint8))[2:])
            keep[piece] = span >= self.long_piece and marked[linked].mean() >= _SURE_SHARE
        tidied = logits.copy()
        tidied[marked] = np.where(keep[members], logits[marked], self.link_level - 1)
        return tidied
