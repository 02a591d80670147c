import pytest

from vessel_monai.bundles import KINDS, copy_bundle


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def root(kind, tmp_path, monkeypatch):
    """A copy of the shipped bundle, used from another working directory."""
    monkeypatch.chdir(tmp_path)
    return copy_bundle(kind, tmp_path / "some place" / "copy")


@pytest.fixture
def samples(kind, generated_samples):
    return generated_samples(kind)
