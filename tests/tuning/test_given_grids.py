"""On a given grid, SVCCV and SVRCV find what GridSearchCV finds by fitting every point from nothing."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import svm as stock
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVR, SVRCV

RNG = np.random.default_rng(0)
THREE = RNG.choice(3, 90, p=[0.5, 0.3, 0.2])
TWO = np.array(["no", "yes"])[(THREE > 0).astype(int)]
X = RNG.normal(size=(90, 3)) + 1.5 * np.eye(3)[THREE]
VALUES = np.sin(X[:, 0]) + X[:, 1] + 0.2 * RNG.normal(size=90)
CS, GAMMAS = [10.0, 0.1, 1.0], [0.1, 1.0]


def agrees(search, reference, tolerance=1e-6):
    assert search.cv_results_["params"] == reference.cv_results_["params"]
    for name, column in search.cv_results_.items():
        if name.endswith("_test_score") and not name.startswith("rank"):
            assert_allclose(column, reference.cv_results_[name], atol=tolerance)
    assert search.best_params_ == reference.best_params_
    assert search.best_score_ == pytest.approx(reference.best_score_, abs=tolerance)
    return True


def both(y, cv=3, scoring=None, rows=X, fit=None, **parameters):
    search = SVCCV(Cs=CS, gammas=GAMMAS, cv=cv, scoring=scoring, **parameters)
    reference = GridSearchCV(SVC(**parameters), {"C": CS, "gamma": GAMMAS}, cv=cv, scoring=scoring)
    return search.fit(rows, y, **fit or {}), reference.fit(rows, y, **fit or {})


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_results_and_refit(y):
    search, reference = both(y)
    assert agrees(search, reference)
    assert_array_equal(search.cv_results_["rank_test_score"], reference.cv_results_["rank_test_score"])
    assert_array_equal(search.cv_results_["param_C"], np.repeat(CS, 2))
    assert (search.C_, search.gamma_) == (reference.best_params_["C"], reference.best_params_["gamma"])
    assert (search.best_index_, search.n_splits_) == (reference.best_index_, 3)
    assert_array_equal(search.decision_function(X), reference.decision_function(X))
    assert_array_equal(search.predict(X), reference.predict(X))
    assert len(pd.DataFrame(search.cv_results_)) == 6


def test_against_libsvm_on_enough_rows_to_seed_each_fit():
    rows = np.random.default_rng(1).normal(size=(3300, 4))
    y = rows[:, 0] * rows[:, 1] + rows[:, 2] > np.random.default_rng(2).normal(size=3300) / 2
    reference = GridSearchCV(stock.SVC(), {"C": CS, "gamma": GAMMAS}, cv=3).fit(rows, y)
    searches = [SVCCV(Cs=CS, gammas=GAMMAS, cv=3, n_jobs=threads).fit(rows, y) for threads in (1, 2)]
    assert agrees(searches[0], reference, 0.002)
    assert agrees(*searches, 0)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", "f1_macro"])
def test_named_scores(scoring):
    search, reference = both(TWO, scoring=scoring)
    assert agrees(search, reference)
    assert search.score(X, TWO) == reference.score(X, TWO)


def test_a_score_of_probabilities():
    assert agrees(*both(THREE, scoring="neg_log_loss", probability=True), 1e-3)
    search = SVCCV(Cs=CS, gammas=GAMMAS, scoring="neg_log_loss").fit(X, THREE)
    assert search.best_score_ > -np.log(3)
    assert search.predict_proba(X).shape == (90, 3)
    assert search.score(X, THREE) > -np.log(3)


def test_a_function_as_score_gets_a_real_model_and_the_callers_frame():
    def penalised(model, frame, y):
        assert list(frame.columns) == ["a", "b", "c"]
        return model.score(frame, y) - model.C / 100 - np.abs(model.dual_coef_).sum() / 1e4

    assert agrees(*both(TWO, scoring=penalised, rows=pd.DataFrame(X, columns=["a", "b", "c"])))


@pytest.mark.parametrize(
    "cv",
    [ShuffleSplit(2, test_size=30, random_state=0), TimeSeriesSplit(2), [([*range(50), *range(20)], [*range(50, 90)])]],
    ids=["shuffled", "in time", "repeated rows"],
)
def test_splitters(cv):
    assert agrees(*both(THREE, cv=cv))


def test_leaving_out_the_only_row_of_a_class():
    assert agrees(*both(np.append(THREE[:11], 7), cv=LeaveOneOut(), rows=X[:12]))


def test_groups():
    assert agrees(*both(TWO, cv=GroupKFold(3), fit={"groups": np.arange(90) % 7}))


def test_groups_are_routed_through_a_pipeline():
    groups = np.arange(90) % 7
    with config_context(enable_metadata_routing=True):
        search = SVCCV(Cs=CS, gammas=GAMMAS, cv=GroupKFold(3)).set_fit_request(groups=True)
        make_pipeline(StandardScaler(with_std=False), search).fit(X, TWO, groups=groups)
    assert agrees(search, both(TWO, cv=GroupKFold(3), fit={"groups": groups})[1])


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5}])
def test_weights(class_weight):
    assert agrees(*both(THREE, class_weight=class_weight, fit={"sample_weight": np.arange(90) % 4}))


def test_sparse_rows_and_other_kernels():
    assert agrees(*both(THREE, rows=sp.csr_array(np.maximum(X, 0))))
    assert agrees(*both(TWO, kernel="poly", degree=2, coef0=1.0))


def test_supplied_kernels():
    weights = np.arange(90) % 3
    expected = SVCCV(Cs=CS, gammas=[0.5]).fit(X, THREE, weights).cv_results_["mean_test_score"]
    for kernel, rows in ("precomputed", rbf_kernel(X, gamma=0.5)), (lambda a, b: rbf_kernel(a, b, 0.5), X.tolist()):
        search = SVCCV(Cs=CS, kernel=kernel).fit(rows, THREE, weights)
        assert_allclose(search.cv_results_["mean_test_score"], expected)
        assert search.gamma_ is None


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression(scoring):
    search = SVRCV(Cs=CS, gammas=GAMMAS, epsilons=[0.3, 0], cv=3, scoring=scoring).fit(X, VALUES)
    grid = {"C": CS, "gamma": GAMMAS, "epsilon": [0.3, 0]}
    reference = GridSearchCV(SVR(), grid, cv=3, scoring=scoring).fit(X, VALUES)
    assert agrees(search, reference)
    assert search.epsilon_ == reference.best_params_["epsilon"]
    assert search.score(X, VALUES) == reference.score(X, VALUES)


def test_a_hard_margin_that_does_not_exist_has_no_score():
    search = SVCCV(Cs=[np.inf, 1], kernel="linear").fit(X, TWO)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert (search.C_, search.cv_results_["rank_test_score"].tolist()) == (1, [2, 1])
    with pytest.raises(ValueError, match="use a finite C"):
        SVCCV(Cs=[np.inf], kernel="linear").fit(X, TWO)


def test_unfinished_fits_are_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        SVCCV(Cs=CS, gammas=GAMMAS, max_iter=2).fit(X, TWO)
    assert "6 of the 6 points" in str(caught[0].message)
