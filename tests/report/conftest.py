import json

import numpy as np
import pytest
import torch
from monai.data import MetaTensor

from vessel_monai import report
from vessel_monai.io.results import result_path
from vessel_monai.measure import MeasureAngiogramd, MeasureChoroidd
from vessel_monai.measure.phantoms import radiograph, tube


def measured(transform, kind, image, spacing, **masks):
    data = {key: mask[None] for key, mask in masks.items()}
    data["image"] = MetaTensor(torch.tensor(image)[None], meta={"spacing_mm": spacing, "eye_side": "left"})
    return transform(data | {"result": {"kind": kind, "spacing_mm": spacing}})


@pytest.fixture(scope="package")
def cine():
    """Five frames of 200×120 pixels. Frame 3 is the fullest, and has a narrowing of 60% at column 100, row 40."""
    image, mask = radiograph(np.random.default_rng(0), [tube((10, 40), 0, 180, 16).narrowed(60, 20)], (200, 120))
    masks = np.stack([mask & (np.arange(200) < columns)[:, None] for columns in (0, 50, 100, 200, 60)], axis=-1)
    return measured(MeasureAngiogramd(), "angio", np.stack([image] * 5, axis=-1), (0.2, 0.2), pred=masks)


@pytest.fixture(scope="package")
def volume():
    """A choroid that is thickest in the last columns of the first B-scans, under a retina with a pit."""
    column, row, b_scan = np.indices((60, 100, 30))
    region = (row >= 50) & (row < 70 + 15 * ((column >= 40) & (b_scan < 10)))
    vessels = region & (row % 4 < 2)
    retina = (row < 50) & (row > 15 + 15 * np.exp(-((np.hypot(column - 30, 2 * b_scan - 30) / 5) ** 2)))
    image = 20.0 + 150 * retina + 80 * region - 50 * vessels + np.random.default_rng(0).normal(0, 4, row.shape)
    return measured(MeasureChoroidd(), "choroid", image, (0.1, 0.01, 0.2), pred=vessels, region=region)


@pytest.fixture
def save(tmp_path):
    """Leave a case's result and card in `tmp_path`, as a run does."""

    def save(name, result, card=b""):
        report.card_path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        report.card_path(tmp_path, name).write_bytes(card)
        result_path(tmp_path, name).write_text(json.dumps({"format_version": 1, "record": {}, **result}))
        return name

    return save
