import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter


@pytest.fixture
def make_run():
    """A run of (frame, row, column) uint8 in which a beating vessel fills from frame `arrival` on, over a still rib."""

    def make(arrival, count=14, shape=(96, 128), seed=0):
        rng = np.random.default_rng(seed)
        rows, columns = np.indices(shape)
        anatomy = 150 + 250 * gaussian_filter(rng.standard_normal(shape), 4) - 25 * (abs(columns - 100) < 2)
        frames = []
        for time in range(count):
            centre = 40 + 14 * np.sin(1.3 * time) + 6 * np.sin(columns / 15)
            filled = np.clip((time - arrival + 1) / 3, 0, 1)
            frames.append(anatomy * np.exp(-0.45 * filled * (abs(rows - centre) < 2)) + rng.normal(0, 1, shape))
        return np.clip(frames, 0, 255).astype(np.uint8)

    return make


@pytest.fixture
def write_frames():
    def write(folder, frames, step=1):
        folder.mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(folder / f"frame_{number * step}.png")

    return write
