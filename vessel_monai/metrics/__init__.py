"""Segmentation metrics in 2D and 3D, as a plain function, as MONAI metrics and as Ignite handlers."""

from vessel_monai.metrics.cumulative import CCRMetric, VesselMetric
from vessel_monai.metrics.handlers import VesselMetricHandler
from vessel_monai.metrics.scores import METRICS, score_pair

__all__ = ["METRICS", "CCRMetric", "VesselMetric", "VesselMetricHandler", "score_pair"]
