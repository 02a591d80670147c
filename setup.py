"""The one thing that setup.cfg cannot say: the packages are found, and bundles/ is installed inside one of them."""

from setuptools import find_packages, setup

BUNDLES = "vessel_monai.shipped_bundles"

setup(
    packages=[*find_packages(include=["vessel_monai*", "darl_monai*", "mld_monai*"]), BUNDLES],
    package_dir={BUNDLES: "bundles"},
)
