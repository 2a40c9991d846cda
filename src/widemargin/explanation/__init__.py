"""What a fitted SVM does with each row, how near optimal it is, and what to try next."""

from widemargin.explanation.analysis import Analysis
from widemargin.explanation.report import Report, explain

__all__ = ["Analysis", "Report", "explain"]
