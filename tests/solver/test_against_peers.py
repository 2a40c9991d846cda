"""Each formulation and kernel against Clarabel and LIBSVM, on each of the solver's paths."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    DEFINITE,
    KERNELS,
    LARGE,
    MEDIUM,
    NAMES,
    SMALL,
    blobs,
    clarabel_dual,
    coefficients,
    data_for,
    fit_checked,
    gram,
    libsvm_twin,
    make,
    objective,
    values,
)
from sklearn.datasets import load_svmlight_file

from widemargin import SVC
from widemargin.solver import small

HEART_SCALE = Path(os.environ.get("WIDEMARGIN_DATA", "data"), "text", "heart_scale")


@pytest.fixture(params=["small", "one rough block", "decomposition", "local blocks"])
def path(request, monkeypatch):
    """The rows and the cache size that lead the solver down each of its paths."""
    if request.param == "decomposition":
        monkeypatch.setattr(small, "MOST_VARIABLES", 0)
    return SMALL if request.param == "small" else MEDIUM, 0.01 if request.param == "local blocks" else 200


def configured(name, kernel, **settings):
    """One-class nu * rows is kept off whole numbers, where no vector may be free and the intercept is a choice."""
    return make(name, **KERNELS[kernel], **settings, **({"nu": 0.437} if name == "OneClassSVM" else {}))


@cache
def answers(name, kernel, rows):
    """Clarabel's decision values and objective, then LIBSVM's."""
    (X, y), model = data_for(name, rows), configured(name, kernel)
    twin = libsvm_twin(model, X, y)
    return clarabel_dual(model, X, y), (values(twin, X), objective(twin, gram(model, X), y))


@pytest.mark.parametrize("kernel", DEFINITE)
@pytest.mark.parametrize("name", NAMES)
def test_decision_values_and_objective(name, kernel, path):
    rows, cache_size = path
    X, y = data_for(name, rows)
    model = fit_checked(configured(name, kernel, tol=1e-6, cache_size=cache_size), X, y)
    f = values(model, X)
    # LIBSVM keeps its kernel values in float32.
    for (wanted, least), accuracy in zip(answers(name, kernel, rows), (1e-4, 1e-3), strict=True):
        assert_allclose(f, wanted, atol=accuracy * np.abs(wanted).max())
        assert model.objective_ == pytest.approx(least, rel=accuracy)
    assert model.objective_ == pytest.approx(objective(model, gram(model, X), y), rel=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_nearly_definite_sigmoid_kernel_agrees_with_libsvm(name, path):
    rows, cache_size = path
    X, y = data_for(name, rows)
    model = fit_checked(configured(name, "sigmoid", tol=1e-6, cache_size=cache_size), X, y)
    twin = libsvm_twin(model, X, y)
    assert_allclose(values(model, X), values(twin, X), atol=1e-3 * np.abs(values(twin, X)).max())
    assert model.objective_ == pytest.approx(objective(twin, gram(model, X), y), rel=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_random_weighted_problems(seed):
    rng, name = np.random.default_rng(seed), NAMES[seed % 5]
    X, y = data_for(name, rng.integers(20, 120), rng.integers(2, 9), seed)
    model, weights = make(name, **KERNELS[DEFINITE[seed % 4]]), rng.uniform(0.5, 2, len(X))
    drawn = {"C": 10 ** rng.uniform(-1, 2), "nu": rng.uniform(0.4, 0.7), "epsilon": rng.uniform(0, 0.4)}
    model.set_params(**{key: value for key, value in drawn.items() if hasattr(model, key)})
    wanted, least = clarabel_dual(fit_checked(model, X, y, weights), X, y, weights)
    assert_allclose(values(model, X), wanted, atol=1e-4 * np.abs(wanted).max())
    assert model.objective_ == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("cache_size", [200, 0.2])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", NAMES)
def test_problems_that_grow_in_stages(name, kernel, cache_size):
    fit_checked(make(name, **KERNELS[kernel], cache_size=cache_size), *data_for(name, LARGE))


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_the_reported_measures_at_the_default_tol(rows):
    X, y = blobs(rows)
    model, t = SVC(gamma=0.5, C=10).fit(X, y), 2 * y - 1
    beta, K = coefficients(model, rows), gram(model, X)
    gradient, lower, upper = t - K @ beta, np.minimum(10 * t, 0), np.maximum(10 * t, 0)
    violation = max(gradient[beta < upper].max() - gradient[beta > lower].min(), 0)
    primal = beta @ K @ beta / 2 + 10 * np.maximum(1 - t * model.decision_function(X), 0).sum()
    assert model.kkt_violation_ == pytest.approx(violation, abs=1e-9)
    assert model.objective_ == pytest.approx(objective(model, K, y), rel=1e-6)
    assert model.duality_gap_ == pytest.approx(primal + objective(model, K, y), abs=1e-6)


@pytest.mark.skipif(not HEART_SCALE.exists(), reason="needs LIBSVM's heart_scale in $WIDEMARGIN_DATA/text")
def test_heart_scale_gives_libsvms_figures():
    X, y = load_svmlight_file(HEART_SCALE)
    model = SVC(gamma=1 / 13).fit(X, y)
    assert round(model.objective_, 3) == -100.877
    assert len(model.support_) == 132
    assert np.count_nonzero(np.abs(coefficients(model, 270)) == 1) == 107
    assert np.count_nonzero(model.predict(X) == y) == 234
