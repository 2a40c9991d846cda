"""Problems small enough to solve by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import coefficients

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def assert_solution(model, beta, intercept):
    assert_allclose(coefficients(model, len(beta)), beta, atol=1e-9)
    assert_allclose(model.intercept_, [intercept], atol=1e-9)


@pytest.mark.parametrize("C", [0.5, 100, np.inf])
def test_two_points(C):
    """w = 1 puts x = 1 and x = 3 on the margins, and w = 2a."""
    model = SVC(kernel="linear", C=C).fit([[1.0], [3.0]], [0, 1])
    assert_solution(model, [-0.5, 0.5], -2)
    assert model.objective_ == pytest.approx(-0.5)


def test_two_points_at_the_bound_take_the_middle_intercept():
    """w = 2C = 0.2, and any b in [-1.2, 0.4] is optimal."""
    assert_solution(SVC(kernel="linear", C=0.1).fit([[1.0], [3.0]], [0, 1]), [-0.1, 0.1], -0.4)


@pytest.mark.parametrize("C", [10, np.inf])
def test_a_point_against_a_segment(C):
    """The nearest point of the segment to the origin is (2, 0), a quarter of the way along it."""
    model = SVC(kernel="linear", C=C).fit([[0, 0], [2, 1], [2, -3], [5, 5], [-4, 1]], [0, 1, 1, 1, 0])
    assert_solution(model, [-0.5, 0.375, 0.125, 0, 0], -1)
    assert_allclose(model.coef_, [[1, 0]], atol=1e-9)


def test_xor_with_a_quadratic_kernel():
    """K = 8I + 1, so each a is 1/8 and f = -x1 x2."""
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf).fit(
        [[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1]
    )
    assert_solution(model, np.array([-1, -1, 1, 1]) / 8, 0)
    assert_allclose(model.decision_function([[2, 3], [0.5, -4]]), [-6, 2])


@pytest.mark.parametrize(("kernel", "similarity"), [("rbf", np.exp(-2.5)), ("laplacian", np.exp(-1.5))])
def test_two_points_with_a_radial_kernel(kernel, similarity):
    model = SVC(kernel=kernel, gamma=0.5, C=np.inf).fit([[0, 0], [1, 2]], [0, 1])
    assert_solution(model, np.array([-1, 1]) / (1 - similarity), 0)


def test_a_stray_point_pays_its_slack():
    """The stray at +1 is at the bound. The margins stay at -2 and 2, with a and a + C: w = 1/2 = 4a + C."""
    model = SVC(kernel="linear", C=0.2).fit([[-2.0], [2.0], [1.0]], [0, 1, 0], sample_weight=[5, 5, 1])
    assert_solution(model, [-0.075, 0.275, -0.2], 0)


def test_nu_classification():
    """Each class has a sum of 0.8, which its inner point can hold."""
    model = NuSVC(kernel="linear", nu=0.4).fit([[-3.0], [-1.0], [1.0], [3.0]], [0, 0, 1, 1])
    assert_solution(model, [0, -0.5, 0.5, 0], 0)


@pytest.mark.parametrize("C", [10, np.inf])
def test_the_flattest_line_in_a_tube(C):
    """It runs from 0 + 1/2 to 4 - 1/2."""
    model = SVR(kernel="linear", C=C, epsilon=0.5).fit([[0.0], [1.0], [2.0]], [0, 2.1, 4])
    assert_solution(model, [-0.75, 0, 0.75], 0.5)


def test_nu_regression():
    """The sum C nu W = 1 goes to the two ends, so w = 1 and they lie 1 off the line."""
    model = NuSVR(kernel="linear", C=1, nu=1 / 3).fit([[0.0], [1.0], [2.0]], [0, 2, 4])
    assert_solution(model, [-0.5, 0, 0.5], 1)
    assert model.epsilon_ == pytest.approx(1)


def test_one_class():
    """By symmetry, two points share the sum nu W = 1 and both lie on the boundary."""
    model = OneClassSVM(nu=0.5, gamma=1).fit([[0.0], [1.0]])
    assert_solution(model, [0.5, 0.5], -(1 + np.exp(-1)) / 2)
    assert model.predict([[0.0], [1.0], [0.5], [1.5]]).tolist() == [1, 1, 1, -1]


def test_three_classes_on_a_line():
    model = SVC(kernel="linear", C=np.inf, decision_function_shape="ovo").fit([[0.0], [2.0], [4.0]], [0, 1, 2])
    assert_allclose(model.coef_.ravel(), [-1, -0.5, -1])
    assert_allclose(model.intercept_, [1, 1, 3])
    assert_allclose(model.dual_coef_, [[0.5, -0.5, -0.125], [0.125, 0.5, -0.5]])
