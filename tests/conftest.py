from functools import cache

import pytest

from vessel_monai.bundles import bundle_path


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def generated_samples(tmp_path_factory):
    """For a kind, the folder with images/ and labels/ that its shipped bundle generates. Read it only."""
    from vessel_monai.inference.config import build, load_config

    @cache
    def generate(kind):
        folder = tmp_path_factory.mktemp(f"{kind}_samples")
        build(load_config(bundle_path(kind), "samples.json", {"output_dir": folder}), "samples")
        return folder

    return generate
