"""Whole-tree figures that angiograms and fundus photographs share."""

import numpy as np

from vessel_monai.measure.tree import Tree
from vessel_monai.measure.values import Result, number, ratio


def tree_totals(tree: Tree, spacing: tuple[float, ...] | None) -> Result:
    lengths, tortuosities = tree.branch_sizes(spacing)
    open_ended = ~np.isnan(tortuosities)
    return {
        "centreline_length_px": number(tree.branch_sizes(None)[0].sum()),
        "centreline_length_mm": number(lengths.sum()) if spacing else None,
        "branch_count": len(tree.branches),
        "branch_points": tree.junction_orders.count(3),
        "crossings": sum(order > 3 for order in tree.junction_orders),
        # Total length over total chord, so that one hairpin cannot carry the mean.
        "tortuosity": ratio(lengths[open_ended].sum(), (lengths / tortuosities)[open_ended].sum()),
    }
