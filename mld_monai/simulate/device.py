"""What an OCT device does to the light: blur, noise, speckle and the mapping to grey values."""

from dataclasses import dataclass

import cv2
import numpy as np

from mld_monai.simulate.fields import log_uniform


@dataclass(frozen=True)
class Device:
    """A device style.

    Attributes:
        snr_decibels: the pigment epithelium's signal over the noise floor.
        looks: independent speckle patterns averaged in a pixel; 1 is a raw frame.
        penetration: tissue loss relative to 840 nm; about 0.55 at 1050 nm.
        blur_um: the beam's standard deviation, across and down.
        exponent: grey = intensity ** exponent; 0 means the logarithm.
        black_decibels: the intensity shown as black, relative to the noise floor.
        white_decibels: the intensity shown as white, relative to the pigment epithelium.
        roll_off: decibels lost in a millimetre of depth; negative with enhanced depth imaging.
        motion_um: axial jitter between B-scans.
        flicker_decibels: change of signal between B-scans.
    """

    snr_decibels: float = 32.0
    looks: float = 4.0
    penetration: float = 1.0
    blur_um: tuple[float, float] = (7.0, 3.0)
    exponent: float = 0.0
    black_decibels: float = -4.0
    white_decibels: float = 4.0
    roll_off: float = 2.0
    motion_um: float = 4.0
    flicker_decibels: float = 0.5

    def record(
        self, rng: np.random.Generator, reflectance: np.ndarray, across_um: float, down_um: float, gain: np.ndarray
    ) -> np.ndarray:
        """Grey values from 0 to 1 for a (column, row) reflectance, of which the share `gain` reaches the detector."""
        sigma = (max(self.blur_um[1] / down_um, 0.1), max(self.blur_um[0] / across_um, 0.1))
        floor = np.float32(10 ** (-self.snr_decibels / 10))
        signal = cv2.GaussianBlur(reflectance, (0, 0), sigmaX=sigma[0], sigmaY=sigma[1]) * gain + floor
        speckle = rng.standard_gamma(self.looks, signal.shape, dtype=np.float32) / np.float32(self.looks)
        # Speckle grains are a little smaller than the beam.
        signal *= cv2.GaussianBlur(speckle, (0, 0), sigmaX=0.6 * sigma[0], sigmaY=0.6 * sigma[1])
        limits = np.array([floor * 10 ** (self.black_decibels / 10), 10 ** (self.white_decibels / 10)], np.float32)
        black, white = self._compress(limits)
        return np.clip((self._compress(signal) - black) / (white - black), 0, 1)

    def _compress(self, intensity: np.ndarray) -> np.ndarray:
        logarithm = np.log(intensity + np.float32(1e-9))
        return np.exp(logarithm * np.float32(self.exponent)) if self.exponent else logarithm


STYLES = {
    "spectral_averaged": Device(36, 20, 0.9, (7, 3), 0.25, 0, 1, -1, 2, 0.3),
    "spectral_raw": Device(29, 1.5, 1.0, (8, 2.5), 0, -20, 14, 3, 5, 1.2),
    "swept_source": Device(33, 3, 0.55, (10, 3.5), 0, -3, 4, 0.5, 3, 0.5),
    "low_signal": Device(24, 2, 0.8, (11, 4), 0, -2, 3, 3, 8, 1.0),
    "linear_amplitude": Device(32, 2, 0.7, (8, 3), 0.5, -15, 5, 2, 4, 0.6),
}


UNSEEN_STYLES = {
    "cube_root": Device(33, 12, 0.85, (6, 2.2), 0.33, 2, 2, -3, 3, 0.4),
    "wide_beam": Device(31, 3, 0.4, (15, 5), 0, -6, 5, 1, 10, 0.6),
    "flickering": Device(28, 1, 0.8, (8, 2.5), 0, -25, 15, 3, 12, 2.0),
    "steep_roll_off": Device(35, 2, 0.65, (9, 3), 0.7, -10, 3, 8, 4, 0.8),
}
"""For evaluation: each has at least two settings that `random_device` never draws."""


def random_device(rng: np.random.Generator) -> Device:
    """A style from the continuous family that training draws on."""
    exponent = float(rng.choice([0, 0.25, 0.5, 1], p=[0.52, 0.24, 0.15, 0.09]))
    return Device(
        snr_decibels=rng.uniform(22, 42),
        looks=log_uniform(rng, 1, 5 if rng.random() < 0.5 else 40),
        penetration=rng.uniform(0.45, 1.1),
        blur_um=(rng.uniform(3, 13), rng.uniform(1.5, 4.5)),
        exponent=exponent,
        black_decibels=rng.uniform(-20, -3) if rng.random() < 0.5 else rng.uniform(-3, 3),
        white_decibels=rng.uniform(-1, 6 if exponent else 12),
        roll_off=rng.uniform(-2, 5),
        motion_um=rng.uniform(0, 8),
        flicker_decibels=rng.uniform(0, 1.2),
    )
