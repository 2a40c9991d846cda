"""Bad input gets an error that names the cause, and leaves the estimator as it was."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracles import LARGE, NAMES, SMALL, blobs, data_for, make
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVR


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_one_entry_that_is_not_finite(value, cause, store, rows):
    X, y = blobs(rows)
    bad = X.copy()
    bad[-2, 1] = value
    for model in SVC(), SVC(kernel="linear", gamma=1.0):
        for weights in None, bad[:, 1] == X[:, 1]:
            with pytest.raises(ValueError, match=cause):
                model.fit(store(bad), y, sample_weight=weights)
        with pytest.raises(ValueError, match=cause):
            model.fit(X, y).predict(store(bad))


X, Y = blobs(20)
BAD_FITS = {
    "0 sample": (SVC(), X[:0], Y[:0]),
    "0 feature": (SVC(), X[:, :0], Y),
    "2D array": (SVC(), X[:, 0], Y),
    "dim 3": (SVC(), X[:, :, None], Y),
    "string to float": (SVC(), np.full(X.shape, "?"), Y),
    "greater than one": (SVC(), X, 0 * Y),
    "inconsistent numbers": (SVC(), X, Y[1:]),
    "continuous": (SVC(), X, X[:, 0]),
    "1d array": (SVR(), X, X),
    "y contains NaN": (SVR(), X, np.r_[Y[1:], np.nan]),
    "NaN or None": (SVC(), X, np.array(["a", "b"] * 9 + ["a", None], object)),
    "square": (SVC(kernel="precomputed"), X, Y),
    "not symmetric": (SVC(kernel="precomputed"), np.triu(X @ X.T), Y),
    "returned shape": (SVC(kernel=lambda A, B: A), X, Y),
    "returned NaN": (SVC(kernel=lambda A, B: np.nan * A @ B.T), X, Y),
    "class_weight": (SVC(class_weight={0: np.nan}), X, Y),
}


@pytest.mark.parametrize("cause", BAD_FITS)
def test_bad_fits(cause):
    model, rows, targets = BAD_FITS[cause]
    with pytest.raises(ValueError, match=cause):
        model.fit(rows, targets)
    with pytest.raises(NotFittedError):
        model.predict(X)


BAD_VALUES = {
    "C": [0, -1, np.nan, "1"],
    "nu": [0, 1.01, np.nan],
    "epsilon": [-0.1, np.inf],
    "gamma": [-1, np.inf, np.nan, "large"],
    "degree": [-1, 2.5],
    "coef0": [np.inf, np.nan],
    "kernel": ["gaussian", None],
    "tol": [0, np.nan],
    "cache_size": [0],
    "max_iter": [-2, 1.5],
    "max_time": [0, np.nan],
    "n_jobs": [0, 1.5],
}


@pytest.mark.parametrize("name", NAMES)
def test_bad_parameters(name):
    for parameter in BAD_VALUES.keys() & make(name).get_params():
        for value in BAD_VALUES[parameter]:
            with pytest.raises(ValueError, match=f"'{parameter}'"):
                make(name, **{parameter: value}).fit(*data_for(name, 20))


def test_a_failed_refit_leaves_the_earlier_model():
    model = SVC(kernel="linear").fit(X, Y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="separated"):
        model.set_params(C=np.inf).fit(*blobs(200, classes=3, columns=5))
    assert model.classes_.tolist() == [0, 1]
    assert_array_equal(model.decision_function(X), before)


def test_the_wrong_number_of_columns_at_prediction():
    for rows in X[:, :2], sp.csr_array(np.c_[X, X]):
        with pytest.raises(ValueError, match="expecting 3 features"):
            SVC().fit(X, Y).predict(rows)
