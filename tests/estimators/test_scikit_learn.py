"""The estimators as members of scikit-learn's family."""

import doctest
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, assert_optimal, blobs, data_for, make, values
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from widemargin import SVC, NuSVC

EQUIVALENCE = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def expected_failures(estimator):
    checks = [*EQUIVALENCE, "check_class_weight_classifiers"] if isinstance(estimator, NuSVC) else []
    return dict.fromkeys(checks, "the check's data makes nu=0.5 infeasible")


@estimator_checks.parametrize_with_checks([make(name) for name in NAMES], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", expected_failures(NuSVC()))
def test_the_expected_failures_have_the_declared_cause(check):
    with pytest.raises(ValueError, match="specified nu is infeasible"):
        getattr(estimator_checks, check)("NuSVC", NuSVC())


@pytest.mark.parametrize("check", EQUIVALENCE)
def test_nu_classification_treats_weights_as_copies_at_a_feasible_nu(check):
    getattr(estimator_checks, check)("NuSVC", NuSVC(nu=0.3))


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_of_scikit_learn_is_there_with_its_default(name):
    theirs, ours = getattr(svm, name)().get_params(), make(name).get_params()
    theirs.pop("probability", None)
    assert theirs.items() <= ours.items()


def test_a_search_over_a_pipeline_scores_as_scikit_learns_does():
    X, y = load_wine(return_X_y=True)
    grid = {"svc__C": [0.1, 10], "svc__gamma": [0.003, 0.3]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3, n_jobs=n_jobs).fit(X, y)
        for model, n_jobs in ((SVC(), 2), (svm.SVC(tol=1e-8), 1))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y = blobs(90)
    assert_allclose(cross_val_score(SVC(kernel="precomputed"), X @ X.T, y), cross_val_score(SVC(kernel="linear"), X, y))


def test_metadata_routing_delivers_the_weights():
    X, y = blobs(90)
    weights = np.random.default_rng(0).uniform(0.2, 5, 90)
    with config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight="cost").set_score_request(sample_weight=True)
        params = {"cost": weights, "sample_weight": 1 / weights}
        folds = cross_validate(make_pipeline(model), X, y, params=params, return_estimator=True, return_indices=True)
    for (fitted,), rows, held, score in zip(
        folds["estimator"], folds["indices"]["train"], folds["indices"]["test"], folds["test_score"], strict=True
    ):
        assert_optimal(fitted, X[rows], y[rows], weights[rows])
        assert score == fitted.score(X[held], y[held], 1 / weights[held])


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, lambda model: BaggingClassifier(model, random_state=0)])
def test_meta_estimators(wrap):
    X, y = blobs(90, classes=3, radius=5)
    assert wrap(SVC()).fit(X, y).score(X, y) == 1


def inner_products(A, B):
    return A @ B.T


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", inner_products])
@pytest.mark.parametrize("name", NAMES)
def test_pickle_keeps_the_fit_and_clone_drops_it(name, kernel):
    X, y = data_for(name, 60)
    X = X @ X.T if kernel == "precomputed" else X
    model = make(name, kernel=kernel, tol=1e-4).fit(X, y)
    rows = X.copy()  # BLAS rounds the product of an array with itself in another way
    assert_array_equal(values(pickle.loads(pickle.dumps(model)), rows), values(model, rows))
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


def test_data_frames_and_text_labels():
    X, y = blobs(90, classes=3, radius=5)
    frame, labels = pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(np.array(["z", "a", "m"])[y], dtype="category")
    model = SVC().fit(frame, labels)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert model.classes_.tolist() == ["a", "m", "z"]
    assert_array_equal(model.predict(frame), labels)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_progress_bar_shows_the_gap_only_when_asked(capfd):
    SVC().fit(*blobs(90))
    assert capfd.readouterr() == ("", "")
    SVC(verbose=True).fit(*blobs(90))
    shown = capfd.readouterr().err
    assert "100%" in shown
    assert "gap" in shown


@pytest.mark.parametrize("module", ["classification", "regression", "one_class"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(f"widemargin.estimators.{module}"))
    assert failed == 0 < attempted


def test_a_pickled_copy_agrees_after_a_kernel_parameter_changes():
    X, y = blobs(40)
    model = SVC(kernel="poly").fit(X, y).set_params(degree=2)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), model.decision_function(X))
