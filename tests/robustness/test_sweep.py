"""A slice of benchmarks/sweep.py, and proof that its certificate can fail."""

import numpy as np
import pytest
import sweep
from audit import audit
from oracles import NAMES, SMALL, blobs, data_for, make
from random_problems import draw
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC

# Sigmoid kernels that saturate or barely rise, and nu regression whose tube closes.
DELICATE = (91, 126, 271, 330, 556, 883, 1282, 1393, 1678)


@pytest.mark.parametrize("seed", range(60))
def test_no_silent_miss(seed):
    outcome = sweep.judge(seed)
    assert outcome.verdict not in sweep.FAULTS, (draw(seed).summary, outcome)


def test_an_open_tube_far_below_the_rounding_of_its_coefficients_warns():
    case = draw(862)  # coefficients near 1e7 must cancel to targets near 1e-8
    with pytest.warns(ConvergenceWarning, match="rounding"):
        case.model.fit(case.X, case.y, sample_weight=case.weights)


@pytest.mark.parametrize("seed", DELICATE)
def test_delicate_problems_reach_the_optimum(seed):
    outcome = sweep.judge(seed)
    assert outcome.verdict == sweep.OPTIMAL, (draw(seed).summary, outcome)


@pytest.mark.parametrize("name", NAMES)
def test_the_certificate_accepts_libsvm_only_when_it_is_tight(name):
    X, y = data_for(name, SMALL)
    assert audit(getattr(svm, name)(tol=1e-6).fit(X, y), X, y).meets(1e-3)
    assert not audit(getattr(svm, name)(tol=0.2).fit(X, y), X, y).meets(1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_the_certificate_rejects_the_answer_to_another_problem(name):
    X, y = data_for(name, SMALL)
    assert not audit(make(name).fit(X, y), X, y, np.linspace(0.9, 1.1, SMALL)).meets(1e-3)
    for parameter in {"C", "nu", "epsilon", "gamma"} & make(name).get_params().keys():
        model = make(name, **{parameter: 0.4}).fit(X, y).set_params(**{parameter: 0.41})
        assert not audit(model, X, y).meets(1e-3), parameter


def test_the_certificate_rejects_wrong_decision_values():
    X, y = blobs(SMALL)
    model = SVC().fit(X, y)
    right = model.decision_function(X)
    model.decision_function = lambda X: right + 1e-5
    assert not audit(model, X, y).meets(1e-3)
