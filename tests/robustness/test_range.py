"""Offsets, units and outliers: cancellation and range, in training and in prediction."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LARGE, NAMES, SMALL, blobs, data_for, fit_checked, make, values

from widemargin import SVC, SVR, NuSVR

sizes = pytest.mark.parametrize("rows", [SMALL, LARGE])


def on_a_grid(X):
    """So that adding a large whole number rounds nothing."""
    return (X * 64).round() / 64


@sizes
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("name", "kernel"),
    [*((name, "rbf") for name in NAMES), *((name, "linear") for name in NAMES[:4]), ("SVC", "laplacian")],
)
def test_timestamps_fit_as_seconds_from_zero(name, kernel, store, rows):
    X, y = data_for(name, rows)
    X, offset = on_a_grid(X), np.array([1.7e9, 2024, 0])
    plain, moved = (make(name, kernel=kernel, gamma=0.3, tol=1e-5) for _ in range(2))
    fit_checked(moved, store(X + offset), y)
    assert_allclose(values(moved, store(X + 0.25 + offset)), values(plain.fit(X, y), X + 0.25), atol=2e-3)


@sizes
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_float32_input_with_an_offset(kernel, rows):
    X, y = blobs(rows)
    X = on_a_grid(X)
    given = (X + 1e5).astype(np.float32)
    plain, model = (fit_checked(SVC(kernel=kernel, gamma=0.3, tol=1e-5), A, y) for A in (X, given))
    assert_allclose(model.decision_function(given), plain.decision_function(X), atol=1e-3)
    assert_array_equal(model.predict(given), model.decision_function(given) >= 0)


@sizes
@pytest.mark.parametrize("name", NAMES)
def test_far_outliers_and_far_clusters(name, rows):
    X, y = data_for(name, rows)
    X[:2] = [[1e12, 0, 0], [0, -1e30, 1]]
    fit_checked(make(name, gamma=0.3), X, y)
    X[rows // 2 :] += 1e7
    fit_checked(make(name, gamma=0.3), X, y)


@sizes
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("unit", [2.0**-400, 2.0**-80, 2.0**80, 2.0**400], ids="{:.0e}".format)
def test_the_default_gamma_cancels_the_units_of_x(unit, kernel, rows):
    X, y = blobs(rows)
    plain, model = SVC(kernel=kernel, C=0.1).fit(X, y), fit_checked(SVC(kernel=kernel, C=0.1), X * unit, y)
    assert_allclose(model.decision_function(X * unit), plain.decision_function(X), atol=0.02)
    assert_array_equal(model.predict(X * unit), model.decision_function(X * unit) >= 0)


@sizes
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_c_cancels_the_units_of_x_for_a_linear_kernel(unit, rows):
    X, y = blobs(rows)
    model = fit_checked(SVC(kernel="linear", C=unit**-2, tol=1e-6), X * unit, y)
    assert_allclose(model.coef_ * unit, SVC(kernel="linear", tol=1e-6).fit(X, y).coef_, atol=1e-4)


@sizes
@pytest.mark.parametrize(("unit", "offset"), [(1e-60, 0), (1e-6, 0), (1e7, 0), (1, 1e10)])
def test_the_units_and_offset_of_a_regression_target(unit, offset, rows):
    X, y = data_for("SVR", rows)
    for plain, model in (SVR(), SVR(C=unit, epsilon=0.1 * unit)), (NuSVR(), NuSVR(C=unit)):
        found = (fit_checked(model, X, unit * y + offset).predict(X) - offset) / unit
        assert_allclose(found, plain.fit(X, y).predict(X), atol=0.02)


@sizes
def test_kernel_values_past_float32(rows):
    X, y = blobs(rows)
    plain = SVC(kernel="poly", gamma=1, tol=1e-6).fit(X, y)
    model = fit_checked(SVC(kernel="poly", gamma=1, C=1e-60, tol=1e-6), 1e10 * X, y)
    assert_allclose(model.decision_function(1e10 * X), plain.decision_function(X), atol=1e-3)
    assert_array_equal(model.predict(1e10 * X), model.decision_function(1e10 * X) >= 0)


@sizes
@pytest.mark.parametrize(
    ("parameters", "unit"),
    [(dict(kernel="poly", degree=80, gamma=1), 1e3), (dict(kernel="linear"), 1e160), ({}, 1e160), ({}, 1e-170)],
)
def test_values_past_float64_are_refused(parameters, unit, rows):
    X, y = blobs(rows)
    with pytest.raises(ValueError, match="flow float64"):
        SVC(**parameters).fit(unit * X, y)


@sizes
def test_rows_far_from_the_training_data(rows):
    X, y = blobs(rows)
    far = np.concatenate([X[:50] * unit for unit in (1e6, 1e25, 1e100, 1e200)] * 20)
    model = SVC().fit(X, y)
    assert_allclose(model.decision_function(far), model.intercept_[0], atol=1e-12)
    assert (model.predict(far) == (model.intercept_[0] >= 0)).all()
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly").fit(X, y).predict(far)
