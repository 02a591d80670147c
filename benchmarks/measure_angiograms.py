"""Diameters and narrowings against simulated truth, from image to number through the angiography bundle."""

import argparse

import numpy as np
from scipy.spatial import KDTree

import vessel_monai
from vessel_monai.measure.phantoms import healthy_tree, radiograph, tube

SHAPE = (512, 448)
DIAMETERS = (4, 5, 6, 8, 12, 16, 20)
NARROWINGS = (30, 40, 50, 60, 70, 80)
REFERENCES = (12, 12, 14, 14, 16, 18, 20)
HEALTHY_TREES = 40


def picture(rng, tubes):
    """At a random contrast, blur and noise level."""
    return radiograph(rng, tubes, SHAPE, rng.uniform(0.025, 0.05), rng.uniform(0.6, 1.5), rng.uniform(2, 6))


def artery(rng, diameter):
    """A vessel across the frame, and its tubes with a side branch near each end."""
    heading = rng.uniform(-0.5, 0.5)
    main = tube((40, 224 - 210 * np.sin(heading)), heading, 430, diameter, swing=rng.uniform(-0.5, 0.5))
    twigs = [tube(main.points[at], heading + turn, 130, 0.6 * diameter, 0.5, 0.3) for at, turn in ((130, 1), (730, -1))]
    return main, twigs


def profile_errors(result, vessel):
    """The error of every stored diameter that lies on the vessel."""
    profiles = [branch["profile"] for branch in result["branches"]]
    rows = [row for each in profiles for row in zip(each["column"], each["row"], each["diameter_px"], strict=True)]
    rows = np.array(rows, float).reshape(-1, 3)
    distance, nearest = KDTree(vessel.points).query(rows[:, :2])
    return (rows[:, 2] - vessel.diameters[nearest])[(distance < 2) & ~np.isnan(rows[:, 2])]


def diameters(rng, measure):
    print("\nDiameter (px) | vessels within 1 px | missed | mean error | worst error | points within 1 px")
    print("|".join(["---"] * 6))
    for diameter in DIAMETERS:
        errors = []
        for _ in range(5):
            main, twigs = artery(rng, diameter)
            errors.append(profile_errors(measure(picture(rng, [main, *twigs])), main))
        means = np.array([each.mean() for each in errors if each.size] or [np.nan])
        print(
            f"{diameter} | {np.sum(np.abs(means) <= 1)} of {len(errors)} | "
            f"{sum(not each.size for each in errors)} | {means.mean():+.2f} | "
            f"{np.abs(means).max():.2f} | {np.mean(np.abs(np.concatenate(errors)) <= 1):.0%}"
        )


def narrowings(rng, measure):
    print("\nNarrowing (%) | within 8 points | missed | mean error | worst error")
    print("|".join(["---"] * 5))
    for percent in NARROWINGS:
        errors = []
        for reference in REFERENCES:
            main, twigs = artery(rng, reference)
            main = main.narrowed(percent, rng.uniform(14, 35), rng.uniform(0.4, 0.6))
            place = main.points[main.diameters.argmin()]
            stenoses = measure(picture(rng, [main, *twigs]))["stenoses"]
            near = [each for each in stenoses if np.hypot(*place - (each["column"], each["row"])) < 20]
            errors += [each["percent_diameter"] - percent for each in near[:1]]
        print(
            f"{percent} | {np.sum(np.abs(errors) <= 8)} of {len(REFERENCES)} | {len(REFERENCES) - len(errors)} | "
            f"{np.mean(errors or np.nan):+.1f} | {np.max(np.abs(errors or np.nan)):.1f}"
        )


def healthy(rng, measure):
    trees = (healthy_tree(rng, (20, 120), 0.5, rng.uniform(12, 20)) for _ in range(HEALTHY_TREES))
    tightest = np.array([measure(picture(rng, tree))["max_stenosis_percent"] or 0 for tree in trees])
    print(f"\nHealthy trees with no candidate of 50% or more: {np.sum(tightest < 50)} of {HEALTHY_TREES}")
    print(f"Healthy trees with no candidate at all: {np.sum(tightest == 0)} of {HEALTHY_TREES}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", help="a bundle's folder, in place of the shipped one")
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()

    def measure(phantom):
        return vessel_monai.segment("angio", phantom[0].T, bundle=arguments.bundle).measurements

    for index, experiment in enumerate((diameters, narrowings, healthy)):
        experiment(np.random.default_rng([arguments.seed, index]), measure)


if __name__ == "__main__":
    main()
