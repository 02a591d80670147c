"""From masks to numbers. docs/measurements.md defines every key.

Arrays have the project's axes, (column, row[, frame]), and points are (column, row) in pixels.
"""

from vessel_monai.measure.transforms import MeasureAngiogramd, MeasureChoroidd, MeasureFundusd

__all__ = ["MeasureAngiogramd", "MeasureChoroidd", "MeasureFundusd"]
