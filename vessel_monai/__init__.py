"""Reading, writing, metrics, measurements and run control for the vessel bundles."""
