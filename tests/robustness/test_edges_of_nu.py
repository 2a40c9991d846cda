"""The ends of nu's range, and kernels that are not positive semidefinite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import LARGE, MEDIUM, NAMES, SMALL, blobs, coefficients, data_for, fit_checked, gram, make, separable
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, NuSVC, NuSVR, OneClassSVM

sizes = pytest.mark.parametrize("rows", [SMALL, MEDIUM, LARGE])


@sizes
def test_nu_up_to_twice_the_smaller_class(rows):
    X, _ = blobs(rows)
    y = X[:, 0] > np.quantile(X[:, 0], 0.9)
    with pytest.raises(ValueError, match=r"specified nu is infeasible.*at most 0\.2"):
        NuSVC(nu=0.2001).fit(X, y)
    smaller = coefficients(fit_checked(NuSVC(nu=0.2), X, y), rows)[y]
    assert_allclose(smaller, smaller.max())


def test_one_infeasible_pair_refuses_the_whole_fit():
    X, y = blobs(SMALL)
    y[:2] = 2
    with pytest.raises(ValueError, match="specified nu is infeasible"):
        NuSVC().fit(X, y)


@sizes
def test_nu_of_one_points_along_the_difference_of_the_means(rows):
    X, y = blobs(rows, radius=2)
    w, difference = fit_checked(NuSVC(nu=1, kernel="linear"), X, y).coef_[0], X[y == 1].mean(0) - X[y == 0].mean(0)
    assert_allclose(w / np.linalg.norm(w), difference / np.linalg.norm(difference))


@sizes
def test_nu_of_one_without_classes(rows):
    X, y = data_for("NuSVR", rows)
    model = fit_checked(OneClassSVM(nu=1, gamma=0.3), X)
    assert_allclose(model.score_samples(X), gram(model, X).sum(axis=1))
    assert fit_checked(NuSVR(nu=1), X, y).epsilon_ == pytest.approx(0, abs=1e-3)


@sizes
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_tiny_nu_is_the_hard_margin(kernel, rows):
    X, y = separable(rows)
    model, hard = fit_checked(NuSVC(nu=1e-9, kernel=kernel, tol=1e-6), X, y), SVC(C=np.inf, kernel=kernel, tol=1e-6)
    assert_allclose(model.decision_function(X), hard.fit(X, y).decision_function(X), atol=1e-3)


@sizes
@pytest.mark.parametrize("nu", [1e-5, 1e-12])
def test_tiny_nu_encloses_every_row(nu, rows):
    X, _ = blobs(rows)
    model, reference = fit_checked(OneClassSVM(nu=nu, gamma=0.1), X), OneClassSVM(nu=1 / rows, gamma=0.1).fit(X)
    assert_allclose(model.score_samples(X) / (nu * rows), reference.score_samples(X), atol=5e-3)
    assert (model.predict(X) == 1).all()
    assert model.predict([[30, 0, 0]]) == -1


@sizes
@pytest.mark.parametrize("nu", [0.02, 0.3])
def test_rows_on_the_boundary_are_inliers(nu, rows):
    for X in blobs(rows)[0], blobs(rows)[0].round(), np.full((rows, 3), 7.0):
        assert np.mean(fit_checked(OneClassSVM(nu=nu, gamma=0.5), X).predict(X) == -1) <= nu


@sizes
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_no_margin_gives_a_constant_and_a_warning(kernel, rows):
    X, y = blobs(rows, columns=2, radius=0.2)
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = NuSVC(nu=0.03, kernel=kernel).fit(X, y)
    assert model.fit_status_ != 0
    assert np.ptp(model.decision_function(X)) == 0


@sizes
@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(
    "parameters",
    [
        dict(kernel="sigmoid", gamma=2, coef0=-1),
        dict(kernel="sigmoid", gamma=1e12),
        dict(kernel="sigmoid", gamma=1e-9),
        dict(kernel="poly", degree=2, gamma=0.3, coef0=-2),
    ],
    ids=["sigmoid", "saturated sigmoid", "faint sigmoid", "poly"],
)
def test_an_indefinite_kernel_stops_at_a_kkt_point_and_claims_no_gap(parameters, name, rows):
    assert np.isnan(fit_checked(make(name, **parameters), *data_for(name, rows)).duality_gap_)


@pytest.mark.parametrize("name", NAMES)
def test_a_supplied_matrix_has_a_gap_only_if_it_is_definite(name):
    X, y = data_for(name, SMALL)
    assert abs(fit_checked(make(name, kernel="precomputed"), X @ X.T, y).duality_gap_) < 1e-6
    assert np.isnan(fit_checked(make(name, kernel="precomputed"), X @ X.T - 0.05 * np.eye(SMALL), y).duality_gap_)
