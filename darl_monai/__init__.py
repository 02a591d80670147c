"""DARL: self-supervised vessel segmentation for X-ray angiograms and fundus photographs."""
