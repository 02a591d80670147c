"""MLD: semi-supervised segmentation of choroidal vessels in OCT."""
