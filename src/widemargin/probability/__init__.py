"""Class probabilities: a sigmoid for each machine, fitted to cross-validated decision values, then coupled.

With f the decision value of a pair of classes, positive for the earlier one,

    P(earlier | one of the two) = 1 / (1 + exp(A f + B)),   A < 0.

These are LIBSVM's A and B, and scikit-learn's. A lone machine is positive for the later class, so its f is negated.
"""

from widemargin.probability.calibration import sigmoids_of, train_with_sigmoids
from widemargin.probability.coupling import Sigmoids, class_probabilities
from widemargin.probability.folds import FOLDS

__all__ = ["FOLDS", "Sigmoids", "class_probabilities", "sigmoids_of", "train_with_sigmoids"]
