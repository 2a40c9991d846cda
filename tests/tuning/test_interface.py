"""SVCCV and SVRCV as scikit-learn estimators, and what they refuse."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVCCV, SVRCV

Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 2)) + 2 * Y[:, None]


@parametrize_with_checks([SVCCV(Cs=[1, 10], gammas=1, cv=2), SVRCV(Cs=[1, 10], gammas=1, epsilons=1, cv=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_fitted_search_stands_in_for_its_best_model():
    frame = pd.DataFrame(X, columns=["a", "b"])
    search = pickle.loads(pickle.dumps(SVCCV(kernel="linear", probability=True, random_state=2).fit(frame, Y)))
    alone = SVC(kernel="linear", C=search.C_, probability=True, random_state=2).fit(frame, Y)
    for name in "classes_", "feature_names_in_", "support_", "dual_coef_", "intercept_", "coef_":
        assert_array_equal(getattr(search, name), getattr(alone, name))
    assert_array_equal(search.predict_log_proba(frame), alone.predict_log_proba(frame))
    with pytest.raises(NotFittedError):
        SVCCV().predict(X)


def test_the_progress_bar_counts_every_fit(capsys):
    search = SVCCV(verbose=True, cv=2).fit(X, Y)
    fits = 2 * len(search.cv_results_["params"])
    assert f"{fits}/{fits}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": []}, "Cs must be a flat list"),
        ({"Cs": [[1, 2]]}, "Cs must be a flat list"),
        ({"Cs": [1, 0]}, "Cs must be positive"),
        ({"Cs": [np.nan]}, "Cs must be positive"),
        ({"Cs": 0}, "'Cs' parameter"),
        ({"gammas": [-1]}, "gammas must be finite"),
        ({"gammas": ["big"]}, "gammas must hold only numbers"),
        ({"scoring": "precise"}, "'scoring' parameter"),
        ({"scoring": ["accuracy", "f1"]}, "'scoring' parameter"),
        ({"cv": [(np.arange(0, 60, 2), np.arange(1, 60, 2))]}, "Split 0 of cv .* same class"),
        ({"cv": [(np.arange(60), np.arange(0))]}, "holds out no rows"),
        ({"cv": KFold(61)}, "n_splits=61"),
    ],
)
def test_bad_settings_are_named_and_leave_the_last_fit(parameters, message):
    search = SVCCV(Cs=[1], gammas=[1], cv=2).fit(X, Y)
    before = search.best_estimator_
    with pytest.raises(ValueError, match=message):
        search.set_params(**parameters).fit(X, Y)
    assert search.best_estimator_ is before
