"""C=inf: a solution with no slack, or an error that names the rows that rule one out."""

import pickle

import numpy as np
import pytest
from oracles import DEFINITE, KERNELS, LARGE, MEDIUM, SMALL, blobs, fit_checked, separable
from scipy.optimize import linprog
from sklearn.datasets import load_iris

from widemargin import SVC, SVR, NotSeparableError, NuSVR


def is_feasible(A, limits):
    return linprog(np.zeros(A.shape[1]), A, limits, bounds=(None, None)).status == 0


def can_be_separated(X, y):
    return is_feasible(np.where(y == y[0], 1, -1)[:, None] * np.c_[X, np.ones(len(X))], -np.ones(len(X)))


def refusal(model, X, y, weights=None):
    with pytest.raises(NotSeparableError, match="finite C") as caught:
        model.fit(X, y, sample_weight=weights)
    assert isinstance(caught.value, ValueError)
    assert str(caught.value.rows[0]) in str(caught.value)
    return caught.value


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
@pytest.mark.parametrize("kernel", DEFINITE)
def test_separable_classes_have_no_slack(kernel, rows):
    X, y = separable(rows)
    model = fit_checked(SVC(C=np.inf, **KERNELS[kernel]), X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1 - model.tol


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
def test_a_very_thin_margin_is_still_found(rows):
    X, y = separable(rows, columns=2)
    X[:4] = [[-1e-4, -9], [1e-4, -9], [-1e-4, 9], [1e-4, 9]]
    assert np.linalg.norm(fit_checked(SVC(C=np.inf, kernel="linear"), X, y).coef_) == pytest.approx(1e4, rel=1e-3)


@pytest.mark.parametrize("rows", [SMALL, LARGE, 20_000])
def test_the_named_rows_cannot_be_separated_by_themselves(rows):
    X, y = blobs(rows)
    named = refusal(SVC(C=np.inf, kernel="linear"), X, y).rows
    assert not can_be_separated(X[named], y[named])


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
def test_one_stray_row_is_named_by_the_callers_number(rows):
    X, y = separable(rows)
    X[71] = X[y != y[71]].mean(axis=0)
    assert 71 in refusal(SVC(C=np.inf, kernel="linear"), X, y, 1.0 * (np.arange(rows) >= 10)).rows


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
@pytest.mark.parametrize("kernel", DEFINITE)
def test_no_kernel_separates_a_row_from_its_copy(kernel, rows):
    X, y = separable(rows)
    X[41] = X[40]
    named = refusal(SVC(C=np.inf, **KERNELS[kernel]), X, y).rows
    assert 41 in named
    assert kernel in ("linear", "poly") or 40 in named


def test_the_overlapping_pair_of_several_classes_is_named():
    X, y = load_iris(return_X_y=True)
    error = refusal(SVC(C=np.inf, kernel="linear"), X, y)
    assert set(y[error.rows]) == {1, 2}
    assert not can_be_separated(X[error.rows], y[error.rows])
    assert pickle.loads(pickle.dumps(error)).rows == error.rows


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_hard_tube_holds_every_target(kernel, rows):
    X, _ = blobs(rows)
    y = X[:, 0] + np.random.default_rng(1).uniform(-0.08, 0.08, rows)
    model = fit_checked(SVR(C=np.inf, epsilon=0.1, **KERNELS[kernel]), X, y)
    assert np.abs(model.predict(X) - y).max() <= 0.1 + model.tol


@pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
def test_a_tube_that_no_line_fits(rows):
    X, _ = blobs(rows)
    y = np.sin(3 * X[:, 0])
    named = refusal(SVR(C=np.inf, kernel="linear", epsilon=0.1), X, y).rows
    A = np.c_[X[named], np.ones(len(named))]
    assert not is_feasible(np.r_[A, -A], np.r_[0.1 + y[named], 0.1 - y[named]])


def test_nu_regression_needs_a_finite_c():
    with pytest.raises(ValueError, match="C must be finite"):
        NuSVR(C=np.inf).fit(*blobs(20))
