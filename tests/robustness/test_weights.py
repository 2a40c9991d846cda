"""A weight of k is k copies of a row, and one of 0 or less leaves it out. Also models with nothing in them."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from audit import dense, kernel_matrix
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LARGE, MEDIUM, NAMES, SMALL, blobs, data_for, fit_checked, make, values

from widemargin import SVC, SVR, NuSVC

sizes = pytest.mark.parametrize("rows", [SMALL, LARGE])
inputs = pytest.mark.parametrize("kind", ["dense", "sparse", "precomputed", "callable"])
rbf = partial(kernel_matrix, "rbf", gamma=0.3)


def supplied(kind, X):
    """The kernel parameter and the input for one RBF kernel."""
    if kind == "precomputed":
        return kind, rbf(X, X)
    return rbf if kind == "callable" else "rbf", sp.csr_array(X) if kind == "sparse" else X


@pytest.mark.parametrize("rows", [SMALL, MEDIUM + 200])
@pytest.mark.parametrize("name", NAMES)
def test_a_weight_is_copies_even_for_the_default_gamma_and_balanced_classes(name, rows):
    X, y = data_for(name, rows)
    weights = np.random.default_rng(0).integers(0, 5, rows)
    X[weights == 0] *= 1e3
    settings = {"tol": 1e-6} | ({"class_weight": "balanced"} if "SVC" in name else {})
    weighted = fit_checked(make(name, **settings), X, y, weights)
    copied = make(name, **settings).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(values(weighted, X), values(copied, X), atol=1e-4)


@sizes
@inputs
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_rows_without_weight_are_left_out_and_keep_their_numbers(name, kind, rows):
    X, y = data_for(name, rows)
    weights, (kernel, given) = np.random.default_rng(0).choice([-2, 0, 1, 1], rows), supplied(kind, X)
    model = make(name, kernel=kernel, gamma=0.3, tol=1e-6).fit(given, y, sample_weight=weights)
    without = make(name, gamma=0.3, tol=1e-6).fit(X[weights > 0], y[weights > 0])
    assert_allclose(values(model, given), values(without, X), atol=1e-3)
    assert (weights[model.support_] > 0).all()
    if kernel == "rbf":
        assert_array_equal(dense(model.support_vectors_), X[model.support_])


@inputs
@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("gone", [0, 1])
@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_a_class_without_weight_vanishes(estimator, gone, classes, kind):
    X, y = blobs(SMALL, classes, radius=2)
    kernel, given = supplied(kind, X)
    without = estimator(gamma=0.3).fit(X[y != gone], y[y != gone])
    for class_weight, weights in (None, y != gone), ({gone: 0}, None):
        model = estimator(kernel=kernel, gamma=0.3, class_weight=class_weight).fit(given, y, sample_weight=weights)
        assert_array_equal(model.classes_, without.classes_)
        assert_array_equal(model.predict(given), without.predict(X))
        assert_allclose(model.decision_function(given), without.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_a_class_weight_is_the_matching_sample_weight(estimator):
    X, y = blobs(SMALL)
    by_class = fit_checked(estimator(gamma=0.3, class_weight={1: 2.5}), X, y)
    assert_allclose(values(by_class, X), values(estimator(gamma=0.3).fit(X, y, 1 + 1.5 * y), X), atol=1e-8)


@sizes
@pytest.mark.parametrize("name", NAMES)
def test_weights_over_twelve_orders_of_magnitude(name, rows):
    weights = 10 ** np.random.default_rng(0).uniform(-10, 2, rows)
    fit_checked(make(name, **({"nu": 0.2} if "Nu" in name else {})), *data_for(name, rows), weights)


@inputs
@pytest.mark.parametrize("name", NAMES)
def test_unusable_weights(name, kind):
    X, y = data_for(name, 20)
    kernel, given = supplied(kind, X)
    causes = {
        "NaN": np.r_[np.ones(19), np.nan],
        "infinity": np.r_[np.ones(19), np.inf],
        "zero or negative": -1.0 * (np.arange(20) % 2),
        "one weight for each row": np.ones(19),
    }
    if "SVC" in name:
        causes["same class" if name == "SVC" else "specified nu is infeasible.*class"] = y - 0.5
    for cause, weights in causes.items():
        with pytest.raises(ValueError, match=cause):
            make(name, kernel=kernel).fit(given, y, sample_weight=weights)


@sizes
@pytest.mark.parametrize("kind", ["dense", "sparse", "precomputed", "callable", "linear"])
def test_a_model_with_no_support_vectors_is_the_middle_of_the_targets(kind, rows):
    X, _ = blobs(rows)
    kernel, given = ("linear", X) if kind == "linear" else supplied(kind, X)
    model = SVR(kernel=kernel, epsilon=1).fit(given, np.linspace(4, 5, rows))
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(given), 4.5)


@sizes
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid"])
def test_rows_with_no_entries_at_all_follow_the_majority(kernel, rows):
    X, y = sp.csr_array((rows, 4)), np.arange(rows) % 3 > 0
    assert_allclose(fit_checked(SVC(kernel=kernel), X, y).decision_function(X), 1, atol=1e-3)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_a_single_row(name):
    assert make(name).fit([[2.0, 3.0]], [1.0]).predict([[2.0, 3.0]]) == pytest.approx(1)
