"""Finding the choroid in a raw scan."""

from mld_monai.region.borders import Choroid, find_choroid
from mld_monai.region.placement import Orientation, place_scan

__all__ = ["Choroid", "Orientation", "find_choroid", "place_scan"]
