"""The report against the primal problem, solved by an interior-point method on explicit features."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, explain

clarabel = pytest.importorskip("clarabel")

N = 45
KERNELS = ["linear", "poly", "rbf", "laplacian"]
SETTINGS = {"gamma": 0.4, "degree": 2, "coef0": 1.0}


def solve(K, rows, sides, limits, costs, intercept_price=0.0, width_price=None):
    """Minimise ½‖w‖² + costs · slack + prices · (b, width), with sides · f(rows) + width + slack ≥ limits."""
    values, vectors = np.linalg.eigh(K)
    features = vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10])
    m, d = len(rows), features.shape[1]
    widths = np.ones((m, 0 if width_price is None else 1))
    left = np.column_stack([sides[:, None] * features[rows], sides, widths])
    A = -sp.bmat([[sp.csc_matrix(left), sp.eye(m)], [None, sp.eye(m)]], format="csc")
    prices = np.r_[np.zeros(d), intercept_price, [] if width_price is None else width_price, costs]
    P = sp.diags(np.r_[np.ones(d), np.zeros(len(prices) - d)], format="csc")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    cones = [clarabel.NonnegativeConeT(2 * m)]
    found = clarabel.DefaultSolver(P, prices, A, np.r_[-limits, np.zeros(m)], cones, settings).solve()
    assert "Solved" in str(found.status)
    x = np.array(found.x)
    return SimpleNamespace(
        f=features @ x[:d] + x[d],
        norm=np.linalg.norm(x[:d]),
        b=x[d],
        width=x[d + 1],
        slack=np.bincount(rows, x[-m:]),
        alpha=np.bincount(rows, found.z[:m]),
        objective=found.obj_val,
    )


def check(report, **expected):
    for name, value in expected.items():
        assert_allclose(getattr(report, name), value, rtol=1e-4, atol=1e-4, err_msg=name)
    assert report.duality_gap < 1e-4
    assert report.kkt_violation < 1e-5


@pytest.fixture(params=KERNELS)
def case(request):
    random = np.random.default_rng(1)
    X = random.normal(size=(N, 3)) + 1
    z = X[:, 0] - X[:, 1] + 0.3 * X[:, 2] ** 2 + random.normal(size=N)
    return SimpleNamespace(
        X=X,
        z=z,
        t=np.where(z > 0.5, 1.0, -1.0),
        weight=random.uniform(0.5, 2, N),
        K=pairwise_kernels(X, metric=request.param, filter_params=True, **SETTINGS),
        parameters={"kernel": request.param, "tol": 1e-7, **SETTINGS},
    )


def explained(model, case, y):
    model.set_params(**case.parameters).fit(case.X, y, sample_weight=case.weight)
    return explain(model, case.X, y, sample_weight=case.weight)


def test_svc(case):
    report = explained(SVC(C=2, class_weight={1.0: 1.5}), case, case.t)
    best = solve(case.K, np.arange(N), case.t, np.ones(N), 2 * case.weight * np.where(case.t > 0, 1.5, 1))
    check(report, primal=best.objective, dual=best.objective, margin=1 / best.norm, distance=best.f / best.norm)
    check(report, alpha=best.alpha, slack=best.slack, error_bound=case.weight @ best.slack)
    roles = np.select([best.slack > 1, best.slack > 1e-5, best.alpha > 1e-5], [3, 2, 1])
    names = np.array(["beyond the margin", "on the margin", "inside the margin", "misclassified"])
    assert report.role.tolist() == names[roles].tolist()


def test_nu_svc(case):
    report = explained(NuSVC(nu=0.6), case, case.t)
    best = solve(case.K, np.arange(N), case.t, np.zeros(N), case.weight, width_price=0.6 * case.weight.sum())
    rho = -best.width
    primal = (best.norm / rho) ** 2 / 2 + case.weight @ best.slack / rho**2
    check(report, C=1 / rho, margin=rho / best.norm, alpha=best.alpha / rho, slack=best.slack / rho, primal=primal)


def both_sides(case, epsilon, **prices):
    rows, sides = np.tile(np.arange(N), 2), np.repeat([1.0, -1.0], N)
    return solve(case.K, rows, sides, sides * case.z[rows] - epsilon, 2 * case.weight[rows], **prices)


def test_svr(case):
    report, best = explained(SVR(C=2, epsilon=0.3), case, case.z), both_sides(case, 0.3)
    check(report, primal=best.objective, dual=best.objective, weight_norm=best.norm, distance=case.z - best.f)
    check(report, alpha=best.alpha, slack=best.slack)


def test_nu_svr(case):
    price = 2 * 0.4 * case.weight.sum()
    report, best = explained(NuSVR(C=2, nu=0.4), case, case.z), both_sides(case, 0, width_price=price)
    check(report, margin=best.width, primal=best.objective - price * best.width, alpha=best.alpha, slack=best.slack)


def test_one_class(case):
    case.X += 2  # clear of the origin, or the linear w is zero
    K = pairwise_kernels(case.X, metric=case.parameters["kernel"], filter_params=True, **SETTINGS)
    report = explained(OneClassSVM(nu=0.3), case, None)
    best = solve(K, np.arange(N), np.ones(N), np.zeros(N), case.weight, intercept_price=0.3 * case.weight.sum())
    check(report, primal=best.objective, dual=best.objective, margin=-best.b / best.norm, alpha=best.alpha)
    check(report, slack=best.slack, error_bound=0.3 * case.weight.sum())


def test_each_pair_of_four_classes(case):
    y = np.searchsorted(np.quantile(case.z, [0.25, 0.5, 0.75]), case.z)
    report = explained(SVC(C=2), case, y)
    assert list(report.pairs) == [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    worst = np.zeros(N)
    for (first, second), pair in report.pairs.items():
        rows = np.flatnonzero((y == first) | (y == second))
        t, n = np.where(y[rows] == first, 1.0, -1.0), len(rows)
        best = solve(case.K[np.ix_(rows, rows)], np.arange(n), t, np.ones(n), 2 * case.weight[rows])
        check(pair, rows=rows, primal=best.objective, margin=1 / best.norm, decision=best.f, alpha=best.alpha)
        worst[rows] = np.maximum(worst[rows], best.slack)
    assert_allclose(report.slack, worst, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_unfinished_fit_brackets_the_optimum():
    random = np.random.default_rng(0)
    X, t = random.normal(size=(120, 3)), random.choice([-1.0, 1.0], 120)
    best = solve(pairwise_kernels(X, metric="rbf", gamma=1), np.arange(120), t, np.ones(120), np.full(120, 10.0))
    report = explain(SVC(C=10, gamma=1, max_iter=20).fit(X, t), X, t)
    assert report.dual + 1 < best.objective < report.primal - 1
    assert "stopped before the optimum" in report.advice[0]
