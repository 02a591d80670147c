"""Ignite handlers, for an evaluator's `key_val_metric` and `additional_metrics`."""

from collections.abc import Callable, Sequence

from monai.handlers import IgniteMetricHandler, from_engine
from monai.utils import MetricReduction

from vessel_monai.metrics.cumulative import VesselMetric


class VesselMetricHandler(IgniteMetricHandler):
    """Attach a `VesselMetric` to an engine. By default it reads `pred` and `label` from the engine's output."""

    def __init__(
        self,
        metric: str = "dice",
        spacing: Sequence[float] | None = None,
        include_background: bool = True,
        reduction: MetricReduction | str = MetricReduction.MEAN,
        output_transform: Callable | None = None,
        save_details: bool = True,
    ) -> None:
        super().__init__(
            metric_fn=VesselMetric(metric, spacing, include_background, reduction),
            output_transform=output_transform or from_engine(["pred", "label"]),
            save_details=save_details,
        )
