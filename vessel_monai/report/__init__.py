"""The pictures of a case, and the self-contained pages that show a run or an evaluation."""

from vessel_monai.report.cards import card_path
from vessel_monai.report.cases import CasePictures, draw_case
from vessel_monai.report.evaluation import EvaluationReport
from vessel_monai.report.run import write_report

__all__ = ["CasePictures", "EvaluationReport", "card_path", "draw_case", "write_report"]
