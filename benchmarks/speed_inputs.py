"""Simulated inputs for the benchmark: for each kind of work, a folder with a small input and one with a large."""

import os
from functools import cache

import mld_speed
import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage

from vessel_monai.bundles import bundle_path
from vessel_monai.inference.config import build, load_config

SEED = 2718  # not the demo's
SIDE = 512
PHOTOGRAPH = (1000, 960)
ADDED = {"frames": 24, "cine": 240, "fundus": 24}
B_SCANS = 400


class Inputs:
    def __init__(self, root, scale):
        self.root, self.scale = root, scale
        self.samples, self.pictures = cache(self._samples), cache(self._pictures)

    def added(self, work):
        """How many more frames, photographs or B-scans the large input has."""
        return max(2, round(self.scale * ADDED.get(work, B_SCANS)))

    def make(self, work):
        folders = [self.root / f"{work}_{size}" for size in ("small", "large")]
        for folder in folders:
            folder.mkdir()
        getattr(self, f"_{work}")(*folders)
        return folders

    def studies(self):
        """All inputs so far in one folder, as MONAI Label wants them."""
        (self.root / "studies").mkdir()
        for path in [*self.root.glob("*_small/*"), *self.root.glob("*_large/*")]:
            os.link(path, self.root / "studies" / path.name)
        return self.root / "studies"

    def volume_shape(self):
        return mld_speed.COLUMNS, mld_speed.ROWS, self.added("volume")

    def cine(self, count):
        """Its first tenth shows no dye, so that its still lines are lifted as a real run's are."""
        filled = self.pictures("angio")[0]
        empty = ndimage.grey_closing(filled, 25)
        return np.stack([np.roll(empty if at < count // 10 else filled, at % 20, axis=0) for at in range(count)])

    def _samples(self, kind):
        folder = self.root / "samples" / kind
        settings = {"output_dir": folder, "count": 3, "seed": SEED}
        build(load_config(bundle_path(kind), "samples.json", settings), "samples")
        return folder / "images"

    def _pictures(self, kind):
        size = (SIDE, SIDE) if kind == "angio" else PHOTOGRAPH
        return [np.array(Image.open(path).resize(size)) for path in sorted(self.samples(kind).iterdir())]

    def write_stills(self, kind, folder, count):
        for index in range(count):
            Image.fromarray(self.pictures(kind)[index % 3]).save(folder / f"{folder.name}{index}.png", compress_level=1)

    def _frames(self, small, large):
        self.write_stills("angio", small, 1)
        self.write_stills("angio", large, 1 + self.added("frames"))

    def _fundus(self, small, large):
        self.write_stills("fundus", small, 1)
        self.write_stills("fundus", large, 1 + self.added("fundus"))

    def _cine(self, small, large):
        for folder, count in ((small, 2), (large, 2 + self.added("cine"))):
            nibabel.Nifti1Image(self.cine(count).T, np.eye(4)).to_filename(folder / f"{folder.name}.nii")

    def _volume(self, small, large):
        path, _ = mld_speed.write_volume(self.root, self.volume_shape())
        nibabel.load(path).slicer[:, :, :1].to_filename(small / "b_scan.nii.gz")
        path.rename(large / "volume.nii.gz")
