"""The parts of the estimators' docstrings that they have in common."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)

_SHARED = {
    "{kernel parameters}": """\
kernel : {"rbf", "linear", "poly", "laplacian", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows and returns their kernel matrix.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The kernel's coefficient. "scale" is 1 / (n_features * X.var()) and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.""",
    "{solver parameters}": """\
tol : float, default=1e-3
        The largest KKT violation allowed over all rows, as float64 computes it.
    shrinking : bool, default=True
        Accepted for scikit-learn's sake. The solver always sets distant rows aside, and checks them at the end.
    cache_size : float, default=200
        Megabytes for the block of kernel values held in memory.
    verbose : bool, default=False
        Show a progress bar with the current gap.
    max_iter : int, default=-1
        The most steps for each machine, or -1 for no limit.
    max_time : float, optional
        Seconds after which to stop improving, measure the gap, and return the model so far.
    warm_start : bool, default=False
        Start from the last fit, whose rows are taken to be the first rows of this one.
    n_jobs : int, optional
        Threads. By default, all available cores. The model does not depend on it.
    device : str, default="cpu"
        "cuda", or "cuda:1" and so on, computes kernel values on that GPU, in `fit` and in prediction.
    checkpoint : path, optional
        A file in which `fit` saves its progress, and from which a fit of the same problem resumes.""",
    "{fitted attributes}": """\
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, shape_fit_
        As in scikit-learn. `support_` always indexes the rows passed to `fit`.
    kkt_violation_, duality_gap_, objective_ : float, or an array with one for each pair of three or more classes
        How far the fit is from the optimum, and the minimised dual objective. The gap is NaN for an indefinite kernel.
    fit_status_ : int
        0 at a checked optimum, 1 if `max_iter` or `max_time` ran out, 2 if float64 cannot resolve `tol`,
        3 if `nu` leaves no margin.""",
    "{classifier parameters}": """\
probability : bool, default=False
        Also fit `predict_proba`, by cross-validated Platt scaling. `predict` then gives the most probable class.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With three classes or more, one score for each class or one decision value for each pair.
    break_ties : bool, default=False
        Settle tied votes by the decision values, and not in favour of the first class.
    random_state : int or RandomState, optional
        Draws the folds for `probability`. The margin does not depend on it.""",
}


def with_shared_docs(cls: Class) -> Class:
    for marker, text in _SHARED.items():
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace(marker, text)
    return cls
