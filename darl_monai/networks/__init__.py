"""The segmenter, and the diffusion module, generator and discriminators that teach it."""
