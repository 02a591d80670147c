"""The one reader and the one writer behind every interface."""

from vessel_monai.io.finding import find_images
from vessel_monai.io.names import label_name, strip_extension
from vessel_monai.io.reading import read_label, read_scan

__all__ = ["find_images", "label_name", "read_label", "read_scan", "strip_extension"]
