"""The scikit-learn interface."""

from widemargin.estimators.classification import SVC, NuSVC
from widemargin.estimators.one_class import OneClassSVM
from widemargin.estimators.regression import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
