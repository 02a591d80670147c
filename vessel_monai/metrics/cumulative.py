"""The scores as MONAI metrics, which gather cases over iterations and ranks."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.metrics import CumulativeIterationMetric
from monai.metrics.utils import do_metric_reduction, ignore_background
from monai.utils import MetricReduction

from vessel_monai.errors import InputError
from vessel_monai.metrics.scores import check_names, score_pair


class VesselMetric(CumulativeIterationMetric):
    """One score for every case and channel of (batch, channel, X, Y[, Z]) masks. No case is ever NaN or left out.

    Args:
        metric: a name from `METRICS`.
        spacing: the size of a step along each spatial axis, for `hd95`. A call's own `spacing=` wins over it.
        include_background: False leaves out channel 0 of one-hot masks.
        reduction: how `aggregate` combines cases and channels.
    """

    def __init__(
        self,
        metric: str = "dice",
        spacing: Sequence[float] | None = None,
        include_background: bool = True,
        reduction: MetricReduction | str = MetricReduction.MEAN,
    ) -> None:
        super().__init__()
        check_names([metric])
        self.metric = metric
        self.spacing = spacing
        self.include_background = include_background
        self.reduction = reduction

    def _compute_tensor(self, y_pred: torch.Tensor, y: torch.Tensor | None = None, **kwargs: Any) -> torch.Tensor:
        if y is None or y_pred.shape != y.shape or y.ndim not in (4, 5):
            shapes = f"{tuple(y_pred.shape)} and {None if y is None else tuple(y.shape)}"
            raise InputError(f"y_pred and y must both have the shape (batch, channel, X, Y[, Z]), got {shapes}")
        if not self.include_background:
            y_pred, y = ignore_background(y_pred, y)
        spacing = kwargs.get("spacing", self.spacing)
        scores = [
            score_pair(prediction, label, spacing, [self.metric])[self.metric]
            for prediction, label in zip(y_pred.flatten(0, 1), y.flatten(0, 1), strict=True)
        ]
        return torch.tensor(scores, device=y.device).reshape(y.shape[:2])

    def aggregate(self, reduction: MetricReduction | str | None = None) -> torch.Tensor:
        scores = self.get_buffer()
        if not isinstance(scores, torch.Tensor):
            raise ValueError("no case has been scored yet")
        return torch.as_tensor(do_metric_reduction(scores, reduction or self.reduction)[0])


class CCRMetric(VesselMetric):
    """The connected-component ratio, or with `term` its "intersection" or "union" term alone. 0 is best."""

    def __init__(
        self,
        term: str | None = None,
        include_background: bool = True,
        reduction: MetricReduction | str = MetricReduction.MEAN,
    ) -> None:
        super().__init__("ccr" if term is None else f"ccr_{term}", None, include_background, reduction)
