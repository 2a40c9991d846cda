"""The textbook's statements about the margin, the dual, KKT and slack, each on fits of three sizes."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import LARGE, MEDIUM, SMALL, blobs, clarabel_primal, coefficients, data_for, gram, make, separable, values
from scipy.spatial import ConvexHull

from widemargin import SVC

TOL = 1e-6
SIZES = (SMALL, MEDIUM, LARGE)


@pytest.fixture(scope="module", params=[(rows, kernel) for rows in SIZES for kernel in ("linear", "rbf")], ids=str)
def soft(request):
    rows, kernel = request.param
    X, y = blobs(rows)
    model, t = SVC(kernel=kernel, gamma=0.3, C=2.0, tol=TOL).fit(X, y), 2 * y - 1
    a, K, f = coefficients(model, rows) * t, gram(model, X), model.decision_function(X)
    slack, squared_norm = np.maximum(1 - t * f, 0), (a * t) @ K @ (a * t)
    return SimpleNamespace(model=model, X=X, y=y, t=t, a=a, K=K, f=f, slack=slack, squared_norm=squared_norm, C=model.C)


def test_the_decision_function_is_the_kernel_expansion(soft):
    assert_allclose(soft.f, soft.K @ (soft.a * soft.t) + soft.model.intercept_, atol=1e-9)


def test_the_dual_is_feasible(soft):
    assert soft.a.min() >= 0
    assert soft.a.max() <= soft.C
    assert abs(soft.a @ soft.t) < 1e-9


def test_primal_and_dual_meet(soft):
    primal, dual = soft.squared_norm / 2 + soft.C * soft.slack.sum(), soft.a.sum() - soft.squared_norm / 2
    assert primal == pytest.approx(dual, rel=TOL)
    assert soft.model.objective_ == pytest.approx(-dual, rel=1e-5)
    assert soft.model.duality_gap_ == pytest.approx(primal - dual, abs=1e-7)


def test_complementary_slackness(soft):
    assert_allclose(soft.a * (soft.t * soft.f - 1 + soft.slack), 0, atol=soft.C * TOL)
    assert_allclose((soft.C - soft.a) * soft.slack, 0, atol=soft.C * TOL)


def test_the_intercept_is_the_mean_over_free_vectors(soft):
    free = (soft.a > 0) & (soft.a < soft.C)
    assert soft.model.intercept_[0] == pytest.approx((soft.t - soft.K @ (soft.a * soft.t))[free].mean(), abs=1e-9)


def test_roles(soft):
    margins, wrong = soft.t * soft.f, soft.model.predict(soft.X) != soft.y
    beyond, inside = margins > 1 + TOL, (soft.slack > TOL) & (soft.slack <= 1)
    assert all(role.any() for role in (beyond, inside, wrong))
    assert (soft.a[beyond] == 0).all()
    assert (soft.a[inside | wrong] == soft.C).all()
    assert_allclose(margins[(soft.a > 0) & (soft.a < soft.C)], 1, atol=TOL)
    assert (wrong == (soft.slack > 1)).all()
    assert wrong.sum() <= soft.slack.sum()


def test_only_the_support_vectors_matter(soft):
    kept = soft.model.support_
    again = SVC(**soft.model.get_params()).fit(soft.X[kept], soft.y[kept])
    assert_allclose(again.decision_function(soft.X), soft.f, atol=1e-4)


@pytest.mark.parametrize("rows", SIZES)
def test_w_is_the_weighted_sum_of_rows_and_solves_the_primal(rows):
    X, y = blobs(rows)
    model = SVC(kernel="linear", tol=TOL).fit(X, y)
    assert_allclose(model.coef_[0], coefficients(model, rows) @ X, atol=1e-9)
    assert_allclose(X @ model.coef_[0] + model.intercept_, clarabel_primal(X, y), atol=1e-4)


@pytest.mark.parametrize("rows", SIZES)
def test_with_no_free_vector_the_intercept_is_the_middle_of_its_interval(rows):
    X, y = blobs(rows)
    model, t = SVC(gamma=0.3, C=1e-4).fit(X, y), 2 * y - 1
    assert (np.abs(coefficients(model, rows)) == model.C).all()
    room = t - gram(model, X) @ (t * model.C)
    assert model.intercept_[0] == pytest.approx((room[t > 0].min() + room[t < 0].max()) / 2, abs=1e-9)


@pytest.mark.parametrize("rows", SIZES)
def test_the_hard_margin_is_half_the_distance_between_the_hulls(rows):
    X, y = separable(rows, columns=2)
    model = SVC(kernel="linear", C=np.inf, tol=TOL).fit(X, y)
    norm, f = np.linalg.norm(model.coef_), model.decision_function(X)
    assert_allclose([f[y == 1].min(), f[y == 0].max()], [1, -1], atol=TOL)
    assert_allclose(model.decision_function(X - (f / norm)[:, None] * model.coef_ / norm), 0, atol=1e-9)
    # The hulls' distance is that of the origin from the polygon of differences.
    left, right = (X[y == c][ConvexHull(X[y == c]).vertices] for c in (0, 1))
    differences = (left[:, None] - right).reshape(-1, 2)
    starts = differences[ConvexHull(differences).vertices]
    edges = np.roll(starts, 1, axis=0) - starts
    along = np.clip(-(starts * edges).sum(axis=1) / (edges**2).sum(axis=1), 0, 1)
    assert 2 / norm == pytest.approx(np.linalg.norm(starts + along[:, None] * edges, axis=1).min(), rel=10 * TOL)
    assert model.objective_ == pytest.approx(-(norm**2) / 2, rel=10 * TOL)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", SIZES)
def test_the_soft_margin_approaches_the_hard_one(rows, kernel):
    X, y = separable(rows)
    *softer, hard = (SVC(kernel=kernel, gamma=0.2, C=C, tol=TOL).fit(X, y) for C in (0.01, 0.1, 1, 1e4, 1e9, np.inf))
    distances = [np.abs(model.decision_function(X) - hard.decision_function(X)).max() for model in softer]
    assert distances[0] > distances[1] > distances[2] > 1e-3 > max(distances[3:])
    assert softer[-1].objective_ == pytest.approx(hard.objective_, rel=1e-5)


@pytest.mark.parametrize("nu", [0.3, 0.7])
@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_nu_lies_between_the_shares_of_errors_and_of_support_vectors(name, rows, nu):
    X, y = data_for(name, rows)
    model = make(name, nu=nu, gamma=0.3).fit(X, y)
    f = values(model, X)
    excess = {"NuSVC": 1 - (2 * y - 1) * f, "NuSVR": np.abs(y - f) - getattr(model, "epsilon_", 0), "OneClassSVM": -f}
    assert np.mean(excess[name] > model.tol) <= nu <= len(model.support_) / rows
