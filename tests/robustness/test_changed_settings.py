"""Refits and predictions after the estimator or its data have changed, and input that slips past SciPy and pandas."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from oracles import LARGE, SMALL, blobs, fit_checked, separable
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVR, training
from widemargin.formulations import Formulation, Task
from widemargin.kernels.factory import training_gram
from widemargin.kernels.kernel import Kernel
from widemargin.solver import Settings, Start, Status, solve


def inner_products(A, B):
    return A @ B.T


@pytest.mark.parametrize(("before", "after"), [*itertools.permutations(["rbf", "precomputed", inner_products], 2)])
def test_another_kind_of_kernel_needs_another_fit(before, after):
    X, y = blobs(30)
    K = X @ X.T
    model = SVC(kernel=before, warm_start=True).fit(K, y).set_params(kernel=after)
    with pytest.raises(NotFittedError, match="kernel has changed"):
        model.predict(K)
    assert_allclose(model.fit(K, y).decision_function(K), SVC(kernel=after).fit(K, y).decision_function(K), atol=1e-6)


def test_the_sum_holds_after_a_start_far_larger_than_the_optimum():
    X, y = separable(40)
    signs, gram = 2.0 * y - 1, training_gram(Kernel("linear"), 1e4 * X)
    problem = Formulation("c_svc", C=1e8).problem(gram, Task(np.arange(len(y)), signs, np.ones(len(y))))
    start = np.zeros(len(y))
    start[[signs.argmax(), signs.argmin()]] = 1e8, -1e8
    solution = solve(gram, problem, Settings(), Start(start))
    assert solution.status is Status.OPTIMAL
    assert abs(solution.beta.sum()) < 1e-10 * np.abs(solution.beta).sum()
    assert_allclose(solution.beta, solve(gram, problem, Settings()).beta, atol=1e-6 * np.abs(solution.beta).max())


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_one_far_target_only_sits_on_its_bound(rows):
    X, _ = blobs(rows)
    near, far = (np.r_[value, np.sin(X[1:, 0])] for value in (100, 1e20))
    model = SVR().fit(X, far)
    assert model.fit_status_ == 0
    assert_allclose(model.predict(X), fit_checked(SVR(), X, near).predict(X), atol=5e-3)


def test_a_machine_that_runs_out_of_its_share_of_time_goes_on(monkeypatch):
    X, y = blobs(SMALL, classes=4)
    calls = itertools.count()

    def first_is_late(gram, problem, settings, start):
        return solve(gram, problem, settings if next(calls) else Settings(deadline=0), start)

    monkeypatch.setattr(training, "solve", first_is_late)
    model = SVC(max_time=1e4, n_jobs=1).fit(X, y)
    assert model.fit_status_ == 0
    assert_allclose(model.decision_function(X), SVC().fit(X, y).decision_function(X), atol=1e-6)


def test_column_indices_counted_from_one_are_refused():
    X = sp.csr_array((np.ones(4), np.array([1, 2, 1, 3]), np.arange(5)), shape=(4, 3))
    with pytest.raises(ValueError, match="counted from 1"):
        SVC().fit(X, [0, 1, 0, 1])


def test_a_missing_text_label_is_named():
    with pytest.raises(ValueError, match="NaN"):
        SVC().fit(np.eye(3), pd.Series(["a", pd.NA, "b"], dtype="string"))
