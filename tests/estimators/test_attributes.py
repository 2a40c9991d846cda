"""Fitted attributes and predictions have scikit-learn's layout and signs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LARGE, NAMES, blobs, data_for, fit_checked, libsvm_twin, make, values

from widemargin import SVC, OneClassSVM

ATTRIBUTES = ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "shape_fit_", "n_features_in_")


def assert_same_attributes(model, twin, names):
    for name in names:
        ours, theirs = np.asarray(getattr(model, name)), np.asarray(getattr(twin, name))
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        assert_allclose(ours, theirs, rtol=1e-3, atol=2e-3, err_msg=name)
    assert type(model.n_iter_) is type(twin.n_iter_)
    assert np.shape(model.n_iter_) == np.shape(twin.n_iter_)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", NAMES)
def test_one_machine(name, kernel):
    X, y = data_for(name, 61)
    model = make(name, kernel=kernel).fit(X, y)
    twin = libsvm_twin(model, X, y)
    assert_same_attributes(model, twin, [*ATTRIBUTES, *(["coef_"] if kernel == "linear" else [])])
    assert hasattr(model, "coef_") == (kernel == "linear")
    assert model._gamma == pytest.approx(twin._gamma)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_four_classes(name, kernel):
    (X, y), (others, _) = blobs(122, classes=4, radius=2), blobs(300, seed=1)
    model = fit_checked(make(name, kernel=kernel), X, 10 - 3 * y)
    twin = libsvm_twin(model, X, 10 - 3 * y)
    assert_same_attributes(model, twin, [*ATTRIBUTES, "classes_", *(["coef_"] if kernel == "linear" else [])])
    assert_allclose(values(model, others), values(twin, others), atol=1e-3)
    assert_allclose(model.decision_function(others), twin.decision_function(others), atol=1e-3)
    assert_array_equal(model.predict(others), twin.predict(others))
    assert model.kkt_violation_.shape == model.duality_gap_.shape == model.objective_.shape == (6,)


def test_each_pair_of_a_large_fit_is_optimal():
    fit_checked(SVC(class_weight={0: 3, 2: 0.5}), *blobs(LARGE, classes=5, radius=2))


def test_tied_votes_go_to_the_first_class_or_to_the_best_score():
    X, y = blobs(9, classes=3, columns=2, radius=2, seed=3)
    grid = np.random.default_rng(0).uniform(-4, 4, (20_000, 2))
    model = SVC(kernel="linear").fit(X, y)
    wins = values(model, grid) > 0
    tied = grid[(wins[:, 0] == wins[:, 2]) & (wins[:, 0] != wins[:, 1])]
    assert set(model.predict(tied)) == {0}
    settled = model.set_params(break_ties=True).predict(tied)
    assert settled.any()
    assert_array_equal(settled, model.decision_function(tied).argmax(axis=1))
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.set_params(decision_function_shape="ovo").predict(tied)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "sigmoid"])
@pytest.mark.parametrize(("classes", "columns"), [(2, 4), (2, 60), (3, 60)])
def test_a_large_prediction_follows_float64_right_up_to_the_boundary(classes, columns, kernel):
    X, y = blobs(900, classes, columns)
    model = SVC(kernel=kernel, C=10).fit(X, y)

    def voted(rows):
        wins = values(model, rows) > 0
        if classes == 2:
            return wins.astype(int)
        wins = wins.astype(int)
        return np.argmax([wins[:, 0] + wins[:, 1], 1 - wins[:, 0] + wins[:, 2], 2 - wins[:, 1] - wins[:, 2]], axis=0)

    inside, outside = X[voted(X) == 0][:100], X[voted(X) != 0][:100]
    for _ in range(24):
        middle = (inside + outside) / 2
        is_inside = (voted(middle) == 0)[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    rows = np.concatenate([inside, outside, *[X] * 6, 50 * X[:50]])
    assert_array_equal(model.predict(rows), voted(rows))


def test_one_class_scores():
    X, _ = blobs(80)
    model = OneClassSVM(nu=0.21).fit(X)
    assert_allclose(model.score_samples(X), libsvm_twin(model, X, None).score_samples(X), atol=1e-4)
    assert_array_equal(model.offset_, -model.intercept_)
    assert_array_equal(model.fit_predict(X), np.where(model.decision_function(X) >= 0, 1, -1))


def test_a_model_does_not_share_memory_with_its_input():
    X, y = blobs(20, radius=0)
    model, kept = SVC().fit(X, y), X.copy()
    before = model.decision_function(kept)
    X[:] = 0
    assert not np.shares_memory(model.support_vectors_, X)
    assert_array_equal(model.decision_function(kept), before)
