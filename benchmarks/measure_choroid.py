"""The choroid's measurements against simulated truth, from image to number through the choroid bundle."""

import argparse
from itertools import product

import numpy as np

import vessel_monai
from mld_monai.simulate import STYLES, UNSEEN_STYLES, simulate_scan
from vessel_monai.measure.calibre3d import local_diameters

SHAPE, SPACING = (200, 300, 24), (0.015, 0.004, 0.015)
THICKNESSES_UM = (170, 270, 380)
DEVICES = STYLES | UNSEEN_STYLES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", help="a bundle's folder, in place of the shipped one")
    parser.add_argument("--seed", type=int, default=7000)
    arguments = parser.parse_args()
    print("\nDevice | true CVI | error | true thickness (µm) | error | true diameter (µm) | error | doubts")
    print("|".join(["---"] * 8))
    errors = []
    for index, (style, typical) in enumerate(product(DEVICES, THICKNESSES_UM)):
        scan = simulate_scan(arguments.seed + index, SHAPE, SPACING, DEVICES[style], typical)
        found = vessel_monai.segment("choroid", scan.image.T, spacing=SPACING, bundle=arguments.bundle).measurements
        vessels, depth = scan.vessels & scan.region, scan.region.sum(axis=1)
        cvi, thickness = vessels.sum() / depth.sum(), 1000 * SPACING[1] * depth[depth > 0].mean()
        diameter = 1000 * local_diameters(vessels, SPACING).mean()
        error = (
            found["cvi"] - cvi,
            found["mean_thickness_um"] / thickness - 1,
            found["mean_vessel_diameter_um"] / diameter - 1,
        )
        errors.append(error)
        print(
            f"{style} | {cvi:.3f} | {error[0]:+.3f} | {thickness:.0f} | {error[1]:+.1%} | {diameter:.0f} | "
            f"{error[2]:+.0%} | {'; '.join(found['doubts'])}"
        )
    cvi, thickness, diameter = np.abs(errors).T
    print(f"\nCVI within 0.04: {np.sum(cvi <= 0.04)} of {len(cvi)}; mean size of the error {cvi.mean():.3f}")
    print(f"Thickness within 7%: {np.sum(thickness <= 0.07)} of {len(cvi)}; mean size {thickness.mean():.1%}")
    print(f"Mean vessel diameter: mean size of the error {diameter.mean():.1%}")


if __name__ == "__main__":
    main()
