"""Problems small enough to solve by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, explain

BEYOND, ON, INSIDE, WRONG = "beyond the margin", "on the margin", "inside the margin", "misclassified"


def check(report, **expected):
    for name, value in expected.items():
        assert_allclose(getattr(report, name), value, atol=1e-6, err_msg=name)


def fitted(model, X, y=None, **weights):
    X = np.reshape(X, (len(X), -1)).astype(float)
    return explain(model.set_params(kernel="linear", tol=1e-9).fit(X, y, **weights), X, y, **weights)


def test_hard_margin():
    # The nearest points are (0, 0) and (3, 4), 5 apart: w = 2 (3, 4) / 25, b = -1, and alpha = 2 / 25.
    report = fitted(SVC(C=np.inf), [[0, 0], [3, 4], [6, 8], [-3, -4]], [0, 1, 1, 0])
    check(report, margin=2.5, alpha=[0.08, 0.08, 0, 0], slack=0, distance=[-2.5, 2.5, 7.5, -7.5])
    check(report, primal=0.08, dual=0.08, duality_gap=0, kkt_violation=0, errors=0, error_bound=0)
    assert report.role.tolist() == [ON, ON, BEYOND, BEYOND]


# At C = 0.2, f = x / 2 meets the conditions: w = 2 (2 a + 1.5 C - C) gives a = 0.075 on the margin.
LINE = [-5, -2, -1.5, 1, -1, 1.5, 2, 5]
SIDES = [0, 0, 0, 0, 1, 1, 1, 1]
SOFT = {
    "margin": 2,
    "alpha": [0, 0.075, 0.2, 0.2, 0.2, 0.2, 0.075, 0],
    "slack": [0, 0, 0.25, 1.5, 1.5, 0.25, 0, 0],
    "distance": LINE,
    "primal": 0.125 + 0.2 * 3.5,
    "dual": 0.95 - 0.125,
    "duality_gap": 0,
    "kkt_violation": 0,
    "errors": 2,
    "error_bound": 3.5,
    "C": 0.2,
}


@pytest.mark.parametrize("model", [SVC(C=0.2), NuSVC(nu=0.95 / (0.2 * 8))], ids=["C", "nu"])
def test_soft_margin_with_every_role(model):
    report = fitted(model, LINE, SIDES)
    check(report, **SOFT)
    assert report.role.tolist() == [BEYOND, ON, INSIDE, WRONG, WRONG, INSIDE, ON, BEYOND]
    assert sorted(report.suspicious().index) == [3, 4]


def test_no_free_support_vector():
    # Both alphas stop at C, so w = 2 C, and b is the middle of its interval.
    report = fitted(SVC(C=0.1), [-1, 1], [0, 1])
    check(report, margin=5, alpha=0.1, slack=0.8, primal=0.18, dual=0.18, kkt_violation=0)
    assert report.role.tolist() == [INSIDE, INSIDE]


def test_a_model_that_is_not_optimal_is_caught():
    X, y = [[-1.0], [1.0]], [0, 1]
    model = SVC(kernel="linear", C=0.1).fit(X, y).set_params(C=1)
    report = explain(model, X, y)  # f = x / 5 leaves a slack of 0.8 on each side, which now costs 1
    check(report, primal=0.02 + 1.6, dual=0.18, duality_gap=1.44, kkt_violation=1.6)
    assert "not optimal" in report.advice[0]


def test_three_classes():
    # Each pair is two points a distance d apart: the margin is d / 2 and alpha is 2 / d².
    report = fitted(SVC(C=100), [0, 2, 6], ["a", "b", "c"])
    check(report, margin=[1, 3, 2], primal=[1 / 2, 1 / 18, 1 / 8], duality_gap=0)
    check(report.pair("c", "a"), rows=[0, 2], alpha=1 / 18, distance=[3, -3])
    assert report.pair("a", "c").classes == ("c", "a")
    assert report.summary().loc[("b", "c"), "margin"] == pytest.approx(2)


@pytest.mark.parametrize("model", [SVR(C=0.2, epsilon=1), NuSVR(C=0.2, nu=0.65)], ids=["epsilon", "nu"])
def test_regression(model):
    # f = x / 2 touches the tube at x = ±2, so w = 4 a gives a = 1/8; two outliers at x = 0 cancel.
    report = fitted(model, [-2, 2, 0, 0, 1], [-2, 2, 4, -4, 0.75])
    check(report, margin=1, weight_norm=0.5, alpha=[0.125, 0.125, 0.2, 0.2, 0], slack=[0, 0, 3, 3, 0])
    check(report, distance=[-1, 1, 4, -4, 0.25], primal=0.125 + 1.2, dual=0.125 + 1.2, kkt_violation=0)
    check(report, errors=10.25, error_bound=11)
    assert report.role.tolist() == ["on the tube"] * 2 + ["outside the tube"] * 2 + ["inside the tube"]


def test_one_class():
    # The alphas sum to 1.5 and fill from the left: w = 1 + 2/2 = 2, and the boundary is at x = 2.
    report = fitted(OneClassSVM(nu=0.5), [1, 2, 5])
    check(report, alpha=[1, 0.5, 0], margin=2, distance=[-1, 0, 3], slack=[2, 0, 0])
    check(report, primal=-2, dual=-2, kkt_violation=0, errors=1, error_bound=1.5)
    assert report.role.tolist() == ["outlier", "on the boundary", "inlier"]


def test_no_support_vectors():
    report = fitted(SVR(epsilon=5), [0, 1, 2], [1, 2, 3])
    check(report, alpha=0, weight_norm=0, primal=0, dual=0, kkt_violation=0)
    assert report.influences(0).empty


def test_a_flat_function_gives_its_ties_to_the_later_class():
    report = fitted(SVC(), [1, 1], ["a", "b"])
    assert report.role.tolist() == [WRONG, INSIDE]
    assert report.margin == np.inf
