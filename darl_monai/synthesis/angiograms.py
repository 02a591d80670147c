"""X-ray composites: background × exp(−attenuation × path length through the vessels)."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from darl_monai.synthesis.composite import Composite
from darl_monai.synthesis.coronary import catheter, catheter_shaft, coronary_tree, sinus_rim, wire
from darl_monai.synthesis.detector import collimator, record
from darl_monai.synthesis.noise import blur, log_uniform, random_direction, smooth_field
from darl_monai.synthesis.thorax import LAYER_COUNT, bone_edge_layer, diaphragm_shadow, thorax_layer
from darl_monai.synthesis.tubes import Tubes, footprint, path_length
from darl_monai.synthesis.views import random_view, take_view

_SOFT_SHARE = 0.25
# Without them, any smooth vessel would be taken for a catheter.
_PLAIN_SHARE = 0.12
_VEILED_SHARE = 0.35
_SOFT_WIDTH = 0.62
_NARROWEST_DEPTH = 2.3
_NEARBY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))


def compose_angiogram(
    rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int, empty_share: float = 0.06
) -> Composite:
    """A square part of a 512-pixel angiogram. `empty_share` of them show no dye."""
    shape = (size, size)
    heading = rng.uniform(0, 2 * np.pi)
    plain = rng.random() < _PLAIN_SHARE
    tree, outline = coronary_tree(rng, heading, plain)
    # Views centre on thick vessels more often than on twigs, and sometimes on the catheter's tip.
    focus = rng.choice(outline.position, p=outline.radius / outline.radius.sum()) * (rng.random() < 0.8)
    whole_frame_share = min(1, max(0, size / 256 - 1))
    focus += whole_frame_share * (outline.position.mean() - focus)
    ostium = complex(size, size) / 2 - focus + rng.uniform(0, 90) * random_direction(rng)

    soft = rng.random() < _SOFT_SHARE
    contrast = log_uniform(rng, 0.25, 0.9) if soft else log_uniform(rng, 0.42, 1.1)
    attenuation = contrast / 12
    lumen = path_length(tree.moved(ostium), shape)
    # Scatter keeps thick layers of dye from growing as dark as Beer's law says.
    saturation = log_uniform(rng, 12, 50)
    dye = saturation * np.tanh(lumen / saturation) + _spilt_dye(rng, lumen, ostium)
    dye *= np.exp(rng.uniform(0, 0.3) * smooth_field(rng, shape, 110))
    # Near the catheter, dye and blood have not yet mixed.
    dye *= 1 - rng.uniform(0, 0.6) * (lumen / 12 - 0.8).clip(0, 1) * smooth_field(rng, shape, 28).clip(0, 1)
    decoys = path_length(_decoys(rng, ostium, heading, size), shape) * (not plain)
    # A blurred vessel's shadow reaches well beyond its wall, and readers draw within it.
    radius = np.maximum(0.6 * outline.radius, 1.8) if soft else np.maximum(outline.radius + 0.2, 1.9)
    mask = footprint(replace(outline, radius=radius).moved(ostium), shape)
    if rng.random() < empty_share:
        dye, mask = dye * 0, mask * 0

    focal_blur = log_uniform(rng, 0.5, 1.5)
    anatomy = random_anatomy(rng, backgrounds, size) * (rng.random() if plain else 1)
    anatomy -= attenuation * blur(decoys, focal_blur)
    if rng.random() < _VEILED_SHARE:
        # Behind the diaphragm most of the signal is scatter, which takes the contrast out of all that lies there.
        behind = diaphragm_shadow(rng, size)
        veil = 1 - rng.uniform(0.15, 0.7) * behind
        anatomy, dye = (anatomy - anatomy.mean()) * veil - rng.uniform(0.2, 0.9) * behind, dye * veil
    opening = collimator(rng, size)
    image = record(rng, anatomy - attenuation * blur(dye, focal_blur), opening, contrast, soft)
    before = (0.4 * np.exp(anatomy - anatomy.mean())).clip(0, 1)
    return Composite(image, mask * (opening > 0.5), before, (decoys > 1) * (1 - mask))


def degrade_angiogram(
    rng: np.random.Generator, image: np.ndarray, backgrounds: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The same vessels in another chest, on another system. Also returns which pixels stay in the field."""
    log_image = log_uniform(rng, 1.3, 2.8) * blur(np.log(image + 0.03), log_uniform(rng, 0.3, 1.0))
    return _record_again(rng, log_image, rng.uniform(0.1, 1.2), backgrounds, soft=False)


def soften_angiogram(
    rng: np.random.Generator, image: np.ndarray, label: np.ndarray, backgrounds: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same vessels through an image intensifier; which pixels stay in the field; and the label, drawn narrower."""
    log_image = log_uniform(rng, 1, 2.5) * np.log(image + 0.03)
    depth = cv2.distanceTransform((label > 0.5).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5).clip(0, len(image))
    radius = cv2.dilate(depth, _NEARBY)
    rim = np.minimum((1 - _SOFT_WIDTH) * radius, (radius - _NARROWEST_DEPTH).clip(0))
    return *_record_again(rng, log_image, rng.uniform(0, 0.7), backgrounds, soft=True), (depth - rim).clip(0, 1)


def _record_again(
    rng: np.random.Generator, log_image: np.ndarray, anatomy_gain: float, backgrounds: Sequence[np.ndarray], soft: bool
) -> tuple[np.ndarray, np.ndarray]:
    log_image = log_image + anatomy_gain * random_anatomy(rng, backgrounds, len(log_image))
    opening = collimator(rng, len(log_image))
    return record(rng, log_image, opening, contrast=0.4, soft=soft), opening > 0.5


def random_anatomy(rng: np.random.Generator, backgrounds: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Log intensity of real pre-contrast frames and a drawn chest, mixed so that none can be learned by heart."""

    def view_of(frame: np.ndarray, mirrored: bool = False) -> np.ndarray:
        return take_view(frame, random_view(rng, frame.shape, size, zoom=(0.7, 1.5), margin=0.55), size, mirrored)

    drawn = view_of(thorax_layer(int(rng.integers(LAYER_COUNT))), mirrored=True)
    anatomy = drawn * rng.uniform(0.15 if backgrounds else 0.6, 1.1)
    for frame, strongest in zip(backgrounds, (2.4, 0.9), strict=False):
        # A negative is anatomy too, with other dark lines than the few frames have.
        sign = -1 if rng.random() < 0.25 else 1
        anatomy += (
            sign * strongest * rng.uniform(0.3, 1) * blur(np.log(view_of(frame) + 0.03), log_uniform(rng, 0.3, 1.2))
        )
    if rng.random() < 0.6:
        # Multi-scale processing lifts bone and lung detail of just a vessel's size.
        detail = blur(anatomy, log_uniform(rng, 1, 2.5)) - blur(anatomy, log_uniform(rng, 6, 20))
        anatomy += rng.uniform(0.3, 2.2) * (1 + 0.5 * smooth_field(rng, anatomy.shape, 130)).clip(0) * detail
    if rng.random() < 0.5:
        # End plates and rib edges: thin, sharp and nearly as dark as a small vessel.
        anatomy += rng.uniform(0.08, 0.4) * view_of(bone_edge_layer(int(rng.integers(LAYER_COUNT))), mirrored=True)
    if rng.random() < 0.35:
        shaft = path_length(catheter_shaft(rng, complex(*rng.uniform(0, size, 2))), anatomy.shape)
        anatomy -= log_uniform(rng, 0.12, 0.7) * blur(shaft, log_uniform(rng, 0.5, 1.5))
    return 0.55 * anatomy


def _decoys(rng: np.random.Generator, ostium: complex, heading: float, size: int) -> Tubes:
    decoys = [catheter(rng, ostium, heading + np.pi + rng.normal(0, 0.4))]
    if rng.random() < 0.5:
        decoys.append(sinus_rim(rng, ostium, heading + rng.normal(0, 0.3)))
    if rng.random() < 0.15:
        decoys.append(catheter(rng, complex(*rng.uniform(0, size, 2)), rng.uniform(0, 2 * np.pi)))
    if rng.random() < 0.25:
        decoys.append(wire(rng, complex(*rng.uniform(0, size, 2))))
    return Tubes.join(decoys)


def _spilt_dye(rng: np.random.Generator, lumen: np.ndarray, ostium: complex) -> np.ndarray:
    """The blush of the heart muscle, and dye that flows back into the aortic root."""
    spilt = rng.uniform(0, 1) * blur(lumen, rng.uniform(10, 25))
    if rng.random() < 0.3:
        centre = ostium + rng.uniform(10, 35) * random_direction(rng)
        axis = np.arange(len(lumen), dtype=np.float32)
        distance = np.hypot(axis[:, None] - centre.real, axis - centre.imag) + 7 * smooth_field(rng, lumen.shape, 25)
        spilt += rng.uniform(1, 5) * (1 - np.tanh((distance - rng.uniform(15, 40)) / rng.uniform(3, 12)))
    return spilt
