"""Choosing C, gamma and epsilon by cross-validation."""

from widemargin.tuning.estimators import SVCCV, SVRCV

__all__ = ["SVCCV", "SVRCV"]
