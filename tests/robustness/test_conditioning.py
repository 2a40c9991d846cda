"""Badly conditioned problems reach the optimum, at 20,000 rows as at 200."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import LARGE, MEDIUM, NAMES, blobs, clarabel_primal, data_for, fit_checked, make, values
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR

sizes = pytest.mark.parametrize("rows", [200, LARGE])
estimators = pytest.mark.parametrize("name", NAMES)


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize(("units", "C"), [([1, 1e-2, 3e3], 1), ([1, 1, 1], 1e7)], ids=["unscaled", "huge C"])
def test_linear_classification_matches_the_primal(units, C, rows):
    X, y = blobs(rows)
    X = (X + 4) * units
    model = fit_checked(SVC(kernel="linear", C=C), X, y)
    assert_allclose(model.decision_function(X), clarabel_primal(X, y, C), atol=0.02)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_unscaled_linear_regression_matches_the_primal(rows):
    X, y = data_for("SVR", rows)
    X = (X + 4) * [1, 3e3, 1e-2]
    assert_allclose(fit_checked(SVR(kernel="linear"), X, y).predict(X), clarabel_primal(X, y, 1, 0.1), atol=0.01)


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_unscaled_columns_with_nu(name, rows):
    X, y = data_for(name, rows)
    fit_checked(make(name, kernel="linear"), X * [1, 1e-2, 1e3], y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_raw_breast_cancer(kernel):
    fit_checked(SVC(kernel=kernel), *load_breast_cancer(return_X_y=True))


@sizes
def test_a_low_rank_polynomial_matches_its_explicit_features(rows):
    X, y = blobs(rows, columns=2)
    X *= 10
    features = np.column_stack([X**2, np.sqrt(2) * X.prod(axis=1), np.sqrt(2) * X])
    model = fit_checked(SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=100), X, y)
    assert_allclose(model.decision_function(X), clarabel_primal(features, y, 100), atol=0.02)


@sizes
def test_tiny_gamma_with_huge_c_is_the_linear_machine(rows):
    """exp(-gamma |x - z|^2) tends to 2 gamma x . z, plus terms that a zero sum or the intercept absorbs."""
    X, y = blobs(rows)
    model = fit_checked(SVC(gamma=1e-7, C=5e6), X, y)
    assert_allclose(model.decision_function(X), clarabel_primal(X, y, 1), atol=0.02)


@pytest.mark.parametrize("rows", [200, LARGE])
@estimators
@pytest.mark.parametrize(
    "parameters",
    [dict(gamma=1e-5), dict(gamma=0.02), dict(kernel="poly", degree=7, gamma=0.05, coef0=1)],
    ids=["tiny gamma", "smooth", "high degree"],
)
def test_every_formulation_on_a_nearly_singular_kernel(parameters, name, rows):
    model = make(name, **parameters)
    fit_checked(model.set_params(C=1e5) if hasattr(model, "C") else model, *data_for(name, rows, columns=2))


@pytest.mark.parametrize("copies", [1, 2000])
@pytest.mark.parametrize("C", [10, 1e6])
def test_copies_with_opposite_labels_follow_the_majority(C, copies):
    sites = np.array([[0.0], [3.0]])
    X, y = np.tile(sites.repeat(5, axis=0), (copies, 1)), np.tile([0, 0, 0, 1, 1, 1, 1, 1, 0, 0], copies)
    assert_allclose(fit_checked(SVC(gamma=1, C=C), X, y).decision_function(sites), [-1, 1], atol=1e-3)


@pytest.mark.parametrize("copies", [1, 500])
def test_copies_with_different_targets_give_the_median(copies):
    X, y = np.tile([[0.0]] * 3 + [[3.0]] * 3, (copies, 1)), np.tile([0, 1, 9, -4, 2, 3], copies)
    assert_allclose(fit_checked(SVR(gamma=1, C=1e4, epsilon=0), X, y).predict([[0], [3]]), [1, 2], atol=1e-3)


@sizes
@estimators
def test_rows_that_nearly_repeat(name, rows):
    X, y = data_for(name, rows // 10)
    X = X.repeat(10, axis=0) + 1e-7 * np.random.default_rng(0).normal(size=(rows, 3))
    fit_checked(make(name, gamma=0.5), X, y.repeat(10))


@pytest.mark.parametrize("rows", [60, MEDIUM])
def test_nu_regression_that_interpolates_at_a_huge_c(rows):
    X, y = data_for("NuSVR", rows)
    model = fit_checked(make("NuSVR", kernel="laplacian", gamma=3, C=1e8), X, 1e-6 * y)
    assert_allclose(values(model, X), 1e-6 * y, atol=1e-8)


@sizes
def test_a_problem_past_float64s_resolution_says_so(rows):
    X, y = blobs(rows)
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = SVC(kernel="linear", C=1e12).fit(1e4 * X, y)
    assert model.fit_status_ == 2
