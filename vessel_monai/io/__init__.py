"""The one reader and the one writer behind every interface."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from vessel_monai.io.finding import find_images as find_images
    from vessel_monai.io.loading import VesselLoadImaged as VesselLoadImaged
    from vessel_monai.io.names import label_name as label_name
    from vessel_monai.io.names import strip_extension as strip_extension
    from vessel_monai.io.reading import read_label as read_label
    from vessel_monai.io.reading import read_scan as read_scan
    from vessel_monai.io.saving import VesselSaveImaged as VesselSaveImaged
    from vessel_monai.io.series import find_scans as find_scans

# Lazy, so that the command can check its arguments without importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "finding": ["find_images"],
        "loading": ["VesselLoadImaged"],
        "names": ["label_name", "strip_extension"],
        "reading": ["read_label", "read_scan"],
        "saving": ["VesselSaveImaged"],
        "series": ["find_scans"],
    },
)
