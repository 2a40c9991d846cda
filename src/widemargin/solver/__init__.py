"""One solver for every SVM. It knows no labels or classes, and sees its data only as a `Gram`."""

from widemargin.solver.entry import solve
from widemargin.solver.problem import Problem, Settings, Solution, Start, Status

__all__ = ["Problem", "Settings", "Solution", "Start", "Status", "solve"]
