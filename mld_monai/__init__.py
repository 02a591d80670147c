"""MLD: the choroid region, pseudo labels, label-to-image diffusion and the vessel segmenter for OCT.

Inside this package, stacks of B-scans are arrays with axes (B-scan, column, row) and lengths are in micrometres.
Files, transforms and the inferer use the project's (channel, column, row, B-scan) axes and millimetres.
"""
