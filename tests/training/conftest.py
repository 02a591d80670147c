import pytest
import toy_training

from vessel_monai.training.journal import Journal


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    monkeypatch.setattr(Journal, "_draw_curves", lambda self: None)


@pytest.fixture
def bundle(tmp_path):
    return toy_training.write_bundle(tmp_path / "bundle")


@pytest.fixture
def data(tmp_path):
    for seed in range(3):
        toy_training.write_picture(tmp_path / f"data/patient_smith/{seed}.png", seed)
    return tmp_path / "data"
