from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

FORMULATIONS = {
    "soft margin": (SVC(C=3), "labels"),
    "hard margin": (SVC(C=np.inf, gamma=2), "labels"),
    "nu": (NuSVC(nu=0.4), "labels"),
    "regression": (SVR(), "numbers"),
    "nu regression": (NuSVR(), "numbers"),
    "one class": (OneClassSVM(nu=0.2), "labels"),
    "class pairs": (SVC(), "classes"),
}


@pytest.fixture(scope="session")
def data():
    """Enough rows for the solver to go through stages, blocks and float32, and off centre."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2001, 6)) + 5
    numbers = np.sin(X[:, 0]) + 0.3 * X[:, 1] + rng.normal(scale=0.2, size=len(X))
    classes = np.digitize(numbers, np.quantile(numbers, [0.25, 0.5, 0.75]))
    return SimpleNamespace(X=X, numbers=numbers, labels=classes > 1, classes=classes)


@pytest.fixture(params=FORMULATIONS)
def formulation(request, data):
    """An estimator and its targets."""
    model, target = FORMULATIONS[request.param]
    return clone(model), getattr(data, target)


@pytest.fixture
def formulations(data):
    return [(clone(model), getattr(data, target)) for model, target in FORMULATIONS.values()]


def minimised(model):
    """The objective. NuSVC's is divided by its squared margin, which is known only to `tol`, so that is undone."""
    return model.objective_ / abs(model.dual_coef_).sum() ** 2 if isinstance(model, NuSVC) else model.objective_


@pytest.fixture(scope="session")
def assert_same_optimum():
    def check(model, reference, X):
        assert model.fit_status_ == 0
        assert np.max(model.kkt_violation_) <= model.tol
        np.testing.assert_allclose(minimised(model), minimised(reference), rtol=1e-5)
        values = "decision_function" if hasattr(model, "decision_function") else "predict"
        pairs = {"decision_function_shape": "ovo"} if hasattr(model, "classes_") else {}
        ours, theirs = (getattr(each.set_params(**pairs), values)(X) for each in (model, reference))
        np.testing.assert_allclose(ours, theirs, rtol=10 * model.tol, atol=20 * model.tol)

    return check
