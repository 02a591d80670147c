"""Whole-tree figures that angiograms and fundus photographs share."""

import numpy as np

from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import Result, number, ratio


def tree_totals(tree: Tree, spacing: tuple[float, ...] | None) -> Result:
    lengths = np.array([tree.length(branch, spacing or (1.0, 1.0)) for branch in tree.branches])
    tortuosities = np.array([tree.tortuosity(branch, spacing or (1.0, 1.0)) for branch in tree.branches])
    open_ended = ~np.isnan(tortuosities)
    return {
        "centreline_length_px": number(sum(tree.length(vessel) for vessel in tree.vessels)),
        "centreline_length_mm": number(lengths.sum()) if spacing else None,
        "branch_count": len(tree.branches),
        "branch_points": len(tree.junction_orders),
        "crossings": sum(order > 3 for order in tree.junction_orders),
        # Total length over total chord, so that one hairpin cannot carry the mean.
        "tortuosity": ratio(lengths[open_ended].sum(), (lengths / tortuosities)[open_ended].sum()),
    }
