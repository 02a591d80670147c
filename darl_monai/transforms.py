"""The vessel synthesis as seeded MONAI transforms. Each draws to the size of a (channel, X, Y) picture."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.transforms import MapTransform, Randomizable, Transform
from monai.utils import convert_to_dst_type, convert_to_numpy

from darl_monai.modalities import Angiography, Modality
from darl_monai.modalities.framing import black_level
from darl_monai.synthesis.fractals import fractal_mask
from vessel_monai.errors import InputError

Picture = torch.Tensor | np.ndarray


def _plane(picture: Picture) -> np.ndarray:
    if picture.ndim != 3:
        raise InputError(f"the picture's shape is {tuple(picture.shape)}; it must be (channel, X, Y)")
    return convert_to_numpy(picture, dtype=np.float32).mean(axis=0)


def _like(plane: np.ndarray, picture: Picture) -> Any:
    return convert_to_dst_type(np.ascontiguousarray(plane[None]), picture, dtype=torch.float32)[0]


class _Seeded(Randomizable, Transform):
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.R.randint(2**31 - 1))


class RandFractalMask(_Seeded):
    """The paper's fractal mask, of 0 and 1, in the picture's shape."""

    def __call__(self, picture: Picture) -> Picture:
        columns, rows = _plane(picture).shape
        return _like(fractal_mask(self._rng(), (columns, rows)), picture)


class RandVesselTree(_Seeded):
    """Projects a random vessel tree onto a random view of a background, mixed with drawn anatomy.

    Returns the picture, from 0 to 1, and its mask. Vessels have their widths at the modality's working size.

    Args:
        modality: the kind of picture; angiography by default.
    """

    def __init__(self, modality: Modality | None = None) -> None:
        self.modality = modality or Angiography()

    def __call__(self, background: Picture) -> tuple[Picture, Picture]:
        plane = _plane(background)
        plane = plane - black_level(torch.from_numpy(plane))
        composite = self.modality.compose(self._rng(), [plane / max(plane.max(), 1e-12)], max(plane.shape))
        window = tuple(slice((max(plane.shape) - side) // 2, (max(plane.shape) + side) // 2) for side in plane.shape)
        return _like(composite.image[window], background), _like(composite.mask[window], background)


class _WithLabel(Randomizable, MapTransform):
    def __init__(self, transform: _Seeded, key: Hashable, label_key: Hashable) -> None:
        MapTransform.__init__(self, key)
        self.transform, self.key, self.label_key = transform, key, label_key

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> "_WithLabel":
        self.transform.set_random_state(seed, state)
        return self


class RandFractalMaskd(_WithLabel):
    """Puts a `RandFractalMask` for the picture at `key` under `label_key`."""

    def __init__(self, key: Hashable = "image", label_key: Hashable = "label") -> None:
        super().__init__(RandFractalMask(), key, label_key)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, self.label_key: self.transform(data[self.key])}


class RandVesselTreed(_WithLabel):
    """Replaces the background at `key` by a `RandVesselTree`, and puts its mask under `label_key`."""

    def __init__(
        self, key: Hashable = "image", label_key: Hashable = "label", modality: Modality | None = None
    ) -> None:
        super().__init__(RandVesselTree(modality), key, label_key)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, mask = self.transform(data[self.key])
        return {**data, self.key: image, self.label_key: mask}
