"""How measurements from a bundle's masks agree with those from a reader's masks of the same images."""

import argparse
from pathlib import Path

import numpy as np

import vessel_monai
from vessel_monai.io import find_images, label_name, read_label, read_scan, strip_extension
from vessel_monai.measure import MeasureAngiogramd, MeasureFundusd

SHARED = ("centreline_length_px", "branch_points", "tortuosity")
KEYS = {
    "angio": ("vessel_fraction", "mean_diameter_px", *SHARED),
    "fundus": ("vessel_density", "mean_calibre_px", "fractal_dimension", *SHARED),
}
SAME_PLACE_PX = 15


def concordance(first, second):
    """Lin's concordance correlation, which a constant difference lowers too."""
    spread = np.cov(first, second, bias=True)
    return 2 * spread[0, 1] / (spread.trace() + (first.mean() - second.mean()) ** 2)


def counterparts(cases, least_percent, reliable_only):
    """For each chosen candidate of the first result of a pair, how the second's at that place differs; NaN if none."""
    for first, second in cases:
        for one in first["stenoses"]:
            if one["percent_diameter"] >= least_percent and (one["reliable"] or not reliable_only):
                near = [
                    other["percent_diameter"] - one["percent_diameter"]
                    for other in second["stenoses"]
                    if np.hypot(one["row"] - other["row"], one["column"] - other["column"]) <= SAME_PLACE_PX
                ]
                yield near[0] if near else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KEYS)
    parser.add_argument("folders", type=Path, nargs="+", help="each holds images/ and labels/")
    parser.add_argument("--bundle", help="a bundle's folder, in place of the shipped one")
    arguments = parser.parse_args()
    measure = MeasureAngiogramd() if arguments.kind == "angio" else MeasureFundusd()
    cases = []
    for folder in arguments.folders:
        labels = {label_name(path.name): path for path in find_images(folder / "labels")}
        for path in find_images(folder / "images"):
            image, label = read_scan(path, arguments.kind == "fundus"), read_label(labels[strip_extension(path.name)])
            ours = vessel_monai.segment(arguments.kind, path, bundle=arguments.bundle).measurements
            cases.append((ours, measure({"image": image, "pred": label})["result"]))

    print(f"{len(cases)} images, of which {sum(bool(ours['doubts']) for ours, _ in cases)} are marked doubtful")
    print("\nMeasurement | readers' mean | ours less theirs | 95% limits | Pearson | concordance")
    print("|".join(["---"] * 6))
    for key in KEYS[arguments.kind]:
        pairs = np.array([[result[key] for result in case] for case in cases], float)
        ours, theirs = pairs[~np.isnan(pairs).any(axis=1)].T
        bias, reach = np.mean(ours - theirs), 1.96 * np.std(ours - theirs, ddof=1)
        print(
            f"{key} | {theirs.mean():.4g} | {bias:+.3g} | {bias - reach:+.3g} to {bias + reach:+.3g} | "
            f"{np.corrcoef(ours, theirs)[0, 1]:.2f} | {concordance(ours, theirs):.2f}"
        )
    if arguments.kind == "angio":
        print("\nCandidates | from | also from the other mask | median size of the difference")
        print("|".join(["---"] * 4))
        for title, choice in (("all", (0, False)), ("50% or more", (50, False)), ("reliable", (0, True))):
            for source, pairs in (("readers' masks", [case[::-1] for case in cases]), ("our masks", cases)):
                gaps = np.abs(list(counterparts(pairs, *choice)))
                print(f"{title} | {source} | {np.isfinite(gaps).sum()} of {len(gaps)} | {np.nanmedian(gaps):.1f}")


if __name__ == "__main__":
    main()
