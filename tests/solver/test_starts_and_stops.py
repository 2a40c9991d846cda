"""Warm starts, `max_iter`, `max_time`, and the same model on every run."""

import numpy as np
import pytest
from audit import audit
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LARGE, MEDIUM, NAMES, SMALL, assert_optimal, blobs, data_for, fit_checked, make, separable, values
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC

sizes = pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])
estimators = pytest.mark.parametrize("name", NAMES)


@sizes
@estimators
def test_a_restart_from_the_optimum_has_almost_nothing_to_do(name, rows):
    X, y = data_for(name, rows)
    model = make(name, warm_start=True).fit(X, y)
    cold = np.sum(model.n_iter_)
    assert np.sum(fit_checked(model, X, y).n_iter_) <= cold // 20


@sizes
@estimators
def test_a_warm_start_after_a_change_of_parameter_or_of_rows(name, rows):
    X, y = data_for(name, rows)
    model = make(name, warm_start=True, gamma=0.4, tol=1e-6).fit(X[: -rows // 10], y[: -rows // 10])
    fit_checked(model, X, y)
    for change in ({"C": 4.0}, {"C": 0.3}) if hasattr(model, "C") else ({"nu": 0.7}, {"nu": 0.4}):
        fit_checked(model.set_params(**change), X, y)
    assert_allclose(values(model, X), values(clone(model).fit(X, y), X), atol=1e-3)


@sizes
def test_a_warm_start_from_an_unrelated_fit_is_still_right(rows):
    model = SVC(warm_start=True).fit(*blobs(rows, classes=3))
    X, y = blobs(rows, classes=3, seed=1)
    fit_checked(model, X, (y + 1) % 3)
    fit_checked(model, X[: rows // 2], y[: rows // 2])
    fit_checked(model, *blobs(rows, columns=5))
    fit_checked(model.set_params(C=np.inf), *separable(rows))
    fit_checked(model.set_params(C=0.1), *separable(rows))


def assert_usable_and_honest(model, X, y, warning):
    found = audit(model, X, y)
    assert model.fit_status_ == 1
    assert model.tol < found.violation < np.inf
    assert found.output_error < 1e-6
    assert np.max(model.kkt_violation_) > model.tol
    assert f"{np.max(model.kkt_violation_):.3g}" in str(warning.message)
    if type(model).__name__ in ("SVC", "SVR"):
        assert np.max(model.kkt_violation_) == pytest.approx(found.violation, rel=0.01)


@sizes
@estimators
def test_max_iter(name, rows):
    X, y = data_for(name, rows)
    with pytest.warns(ConvergenceWarning, match=r"terminated early \(max_iter=7\)") as seen:
        model = make(name, max_iter=7).fit(X, y)
    assert model.n_iter_ == 7
    assert_usable_and_honest(model, X, y, seen[0])


@sizes
@estimators
def test_max_time(name, rows):
    X, y = data_for(name, rows)
    with pytest.warns(ConvergenceWarning, match="max_time=1e-09") as seen:
        model = make(name, max_time=1e-9).fit(X, y)
    assert_usable_and_honest(model, X, y, seen[0])


@sizes
def test_a_fit_cut_short_can_be_carried_on(rows):
    X, y = blobs(rows, classes=3, radius=2)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=rows // 40 + 3, warm_start=True).fit(X, y)
    assert model.score(X, y) > 0.8
    fit_checked(model.set_params(max_iter=-1), X, y)


@pytest.mark.filterwarnings("error")
def test_limits_that_are_not_reached_change_nothing():
    X, y = blobs(LARGE)
    model = SVC(max_iter=10**9, max_time=1e6).fit(X, y)
    assert_optimal(model, X, y)
    assert_array_equal(model.dual_coef_, SVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize(
    ("name", "kernel", "classes", "columns"),
    [
        *((name, "rbf", 2, 12) for name in NAMES),
        ("SVC", "rbf", 5, 60),
        ("SVC", "linear", 2, 12),
        ("SVC", "poly", 2, 60),
    ],
)
def test_the_model_does_not_depend_on_the_threads_or_the_run(name, kernel, classes, columns):
    X, y = blobs(4000, classes, columns, radius=1.5)
    first, *others = (make(name, kernel=kernel, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 5, 2))
    for other in others:
        assert_array_equal(other.support_, first.support_)
        assert_array_equal(other.dual_coef_, first.dual_coef_)
        assert_array_equal(values(other, X[:500]), values(first, X[:500]))
