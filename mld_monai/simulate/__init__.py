"""An OCT simulator with known truth, for training, tests and the demo."""

from mld_monai.simulate.device import STYLES, UNSEEN_STYLES, Device, random_device
from mld_monai.simulate.eye import Eye
from mld_monai.simulate.scan import SimulatedScan, image_eye, simulate_scan

__all__ = ["STYLES", "UNSEEN_STYLES", "Device", "Eye", "SimulatedScan", "image_eye", "random_device", "simulate_scan"]
