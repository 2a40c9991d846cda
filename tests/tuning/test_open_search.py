"""The search that chooses its own points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import SVCCV, SVRCV
from widemargin.tuning import grids
from widemargin.tuning.folds import RARE_CLASS_ROWS, sampled

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (400, 2)), RNG.uniform(-1, 1, (2000, 2))


def rings(rows):
    return np.sin(9 * np.hypot(*rows.T)) > 0


def wave(rows):
    return np.sin(4 * rows[:, 0]) * rows[:, 1]


def explored(height):
    axes = [grids.axis("Cs", None, lambda: 1, grids.C_SPAN), grids.axis("gammas", None, lambda: 1, grids.WIDTH_SPAN)]
    axes.append(grids.UNUSED)
    tried = []

    def evaluate(points):
        tried.extend(points)
        return {point: np.full(2, height(*np.log2(point[:2])), float) for point in points}

    best = grids.best_of(grids.explore(axes, evaluate), axes)
    assert len(set(tried)) == len(tried)
    return np.log2(best[:2]).tolist(), len(tried)


def test_the_search_walks_to_a_peak_outside_the_coarse_grid():
    assert explored(lambda C, gamma: -((C - 9) ** 2) - (gamma + 7) ** 2)[0] == [9, -7]


def test_the_search_ends_on_an_endless_slope_and_stays_central_on_a_plain():
    best, tried = explored(lambda C, gamma: C - gamma)
    assert best == [grids.C_SPAN.most, grids.WIDTH_SPAN.least]
    assert tried < 50
    assert explored(lambda C, gamma: 1)[0] == [0, 0]


def test_vanishing_gains_do_not_lead_to_a_huge_C():
    assert explored(lambda C, gamma: -(8.0**-C) - gamma**2)[0] == [7, 0]


def test_fine_structure_is_found_in_any_units():
    plain, scaled = SVCCV().fit(X, rings(X)), SVCCV().fit(1024 * X, rings(X))
    assert plain.score(NEW, rings(NEW)) > 0.93
    assert (scaled.C_, scaled.gamma_) == (plain.C_, plain.gamma_ / 1024**2)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_regression_suits_the_targets_units(unit):
    search = SVRCV(cv=3).fit(X[:200], unit * (wave(X[:200]) + 50))
    assert search.score(NEW, unit * (wave(NEW) + 50)) > 0.99


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "sigmoid"])
def test_other_kernels(kernel):
    search = SVCCV(kernel=kernel, cv=3).fit(X / 1000, X[:, 0] > X[:, 1])
    assert search.score(NEW / 1000, NEW[:, 0] > NEW[:, 1]) > 0.95
    assert (search.gamma_ is None) == (kernel == "linear") == ("param_gamma" not in search.cv_results_)


def test_weights_in_other_units():
    assert SVCCV(cv=3).fit(X, rings(X), np.full(400, 1e-7)).score(NEW, rings(NEW)) > 0.93


def test_a_given_grid_is_kept_beside_an_open_one():
    results = SVCCV(Cs=[3, 30], cv=3).fit(X, rings(X)).cv_results_
    assert set(results["param_C"]) == {3, 30}
    assert len(results["params"]) == 2 * len(set(results["param_gamma"])) > 10


def test_a_count_spreads_values_evenly():
    results = SVCCV(Cs=4, gammas=0.5, cv=2).fit(X[:100], rings(X[:100])).cv_results_
    assert_allclose(np.diff(np.log(results["param_C"]), 2), [0, 0], atol=1e-9)
    assert set(results["param_gamma"]) == {0.5}


def test_many_rows_are_searched_on_a_sample_and_fitted_whole():
    first, second = (SVCCV(max_rows=300, cv=3).fit(NEW, rings(NEW)) for _ in range(2))
    assert (first.n_searched_rows_, first.best_estimator_.shape_fit_) == (300, NEW.shape)
    assert first.score(X, rings(X)) > 0.95
    assert_array_equal(first.cv_results_["mean_test_score"], second.cv_results_["mean_test_score"])


def test_a_sample_keeps_rare_classes_without_inflating_them():
    classes = np.repeat([0, 1, 2], [9_897, 100, 3])
    weights = sampled(np.ones(10_000), 1000, classes, seed=0)
    assert np.bincount(classes, weights > 0).tolist() == [990, RARE_CLASS_ROWS, 3]
    assert_allclose(np.bincount(classes, weights), [990, 10, 0.3])
