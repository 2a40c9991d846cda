"""probability=True: Platt's sigmoids, their folds, and the coupling of pairs."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit

from widemargin import SVC, NuSVC
from widemargin.estimators.classification import seed_of
from widemargin.probability import Sigmoids, class_probabilities
from widemargin.probability.calibration import LEAST_SLOPE, _logistic_fit
from widemargin.probability.folds import stratified_folds


def blobs(rows, classes=2, distance=2.0, seed=0, columns=4):
    y = np.arange(rows) % classes
    return np.random.default_rng(seed).normal(size=(rows, columns)) + distance * np.eye(columns)[y], y


def test_the_newton_fit_finds_the_minimum():
    rng = np.random.default_rng(0)
    x, shares = rng.normal(size=200), rng.dirichlet(np.ones(200))
    x -= shares @ x
    x /= np.sqrt(shares @ x**2)
    aims = np.where(rng.random(200) < expit(3 * x - 1), 0.99, 0.02)

    def loss(line):
        odds = line[0] * x + line[1]
        return shares @ (np.logaddexp(0, odds) - aims * odds)

    assert_allclose(_logistic_fit(x, aims, shares), minimize(loss, [0, 0], tol=1e-10).x, atol=1e-3)
    assert _logistic_fit(-x, aims, shares)[0] == LEAST_SLOPE


def test_coupling_recovers_probabilities_from_their_pairs():
    truth = np.random.default_rng(0).dirichlet(np.full(5, 2.0), 30_000)  # more rows than one call takes
    i, j = np.triu_indices(5, 1)
    found = class_probabilities(np.log(truth[:, i] / truth[:, j]), Sigmoids(-np.ones(10), np.zeros(10)), threads=2)
    assert_allclose(found, truth, atol=0.005)
    assert_allclose(found.sum(axis=1), 1)


def test_A_and_B_have_scikit_learns_signs():
    X, y = blobs(300, 3)
    two = SVC(probability=True).fit(X, y == 2)
    odds = two.probB_ - two.probA_ * two.decision_function(X)
    assert_allclose(two.predict_proba(X)[:, 1], expit(odds))
    # The same pair, in a model of three classes, where it is positive for the earlier one. The folds differ.
    keep = (y < 1) | (np.arange(300) < 120)
    X, y = X[keep], y[keep]
    pair = SVC(probability=True, gamma=0.1, C=0.3).fit(X[y < 2], y[y < 2])
    three = SVC(probability=True, gamma=0.1, C=0.3).fit(X, y)
    assert_allclose([three.probA_[0], three.probB_[0]], [pair.probA_[0], pair.probB_[0]], rtol=0.25)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SVC(), 1000),
        (SVC(), 5000),
        (SVC(C=100, gamma=1), 1000),  # overfits, so that a sigmoid on its own rows would be far too steep
        (SVC(C=1e-4), 1000),
        (SVC(C=np.inf, gamma=2), 500),
        (SVC(kernel="linear"), 1000),
        (SVC(kernel="sigmoid", gamma=0.05), 1000),
        (NuSVC(nu=0.3, gamma=1), 1000),
    ],
    ids=repr,
)
def test_held_out_loss_is_near_that_of_folds_fitted_from_nothing(model, rows):
    (X, y), (new, truth) = blobs(rows, distance=1.5), blobs(4000, distance=1.5, seed=1)
    reference = log_loss(truth, CalibratedClassifierCV(model, ensemble=False).fit(X, y).predict_proba(new))
    own = type(model)(**model.get_params() | {"probability": True}).fit(X, y)
    assert log_loss(truth, own.predict_proba(new)) < 1.02 * reference


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_among_scattered_rows(seed):
    """Rows that are far from the margin hold it up once a support vector near them has left."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(3, size=(24_000, 4))
    y = rng.random(24_000) < expit(3 * X[:, 0] - 12)
    own = SVC(C=10, gamma=0.3, probability=True).fit(X[:8000], y[:8000])
    # The same folds, since with so few rare rows another draw moves the loss by several percent.
    folds = stratified_folds(SimpleNamespace(kept=np.arange(8000), targets=y[:8000].astype(int)), seed_of(None))
    reference = CalibratedClassifierCV(SVC(C=10, gamma=0.3), cv=PredefinedSplit(folds), ensemble=False)
    reference.fit(X[:8000], y[:8000])
    ours, theirs = (log_loss(y[8000:], each.predict_proba(X[8000:])) for each in (own, reference))
    assert ours == pytest.approx(theirs, rel=0.01)


def test_several_classes_come_near_the_true_probabilities():
    (X, y), (new, truth) = blobs(1500, 4), blobs(4000, 4, seed=1)
    model = SVC(probability=True).fit(X, y)
    best = np.exp(2 * new) / np.exp(2 * new).sum(axis=1, keepdims=True)
    assert log_loss(truth, model.predict_proba(new)) < 1.12 * log_loss(truth, best)
    assert_allclose(np.exp(model.predict_log_proba(new)), model.predict_proba(new))


@pytest.mark.parametrize("classes", [2, 3])
def test_predict_follows_the_probabilities_and_the_margin_stays(classes):
    X, y = blobs(300, classes, distance=0.7)
    keep = (y == 0) | (np.arange(300) < 90)
    model, plain = (SVC(probability=on, class_weight="balanced").fit(X[keep], y[keep]) for on in (True, False))
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert (model.predict(X) != plain.predict(X)).any()
    assert_array_equal(model.decision_function(X), plain.decision_function(X))


@pytest.mark.parametrize("seed", range(10))
def test_ten_rows(seed):
    X, y = blobs(10, distance=5, seed=seed)
    for model in SVC(gamma=16, C=32), SVC(), SVC(C=np.inf, kernel="linear"), NuSVC(nu=1.0):
        chances = model.set_params(probability=True, random_state=seed).fit(X, y).predict_proba(X)[np.arange(10), y]
        assert (chances > 0.5).all()
        assert (chances < 0.99).all()


@pytest.mark.parametrize("seed", range(5))
def test_probability_never_falls_as_the_decision_value_rises(seed):
    X, y = blobs(40, distance=0, seed=seed)
    model = SVC(probability=True, C=10).fit(X, y)
    assert (np.diff(model.predict_proba(X)[model.decision_function(X).argsort(), 1]) >= 0).all()


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 0, 0, 0, 1], [0, 1, 1, 2, 2, 2]])
def test_classes_of_one_row(y):
    X = 4.0 * np.array(y)[:, None] + 0.01 * np.arange(len(y))[:, None]
    assert_array_equal(SVC(probability=True, C=10).fit(X, y).predict(X), y)


def test_identical_rows_give_the_shares_of_the_classes():
    chances = SVC(probability=True).fit(np.ones((200, 2)), np.arange(200) < 50).predict_proba([[1.0, 1.0]])
    assert_allclose(chances, [[0.75, 0.25]], atol=0.01)


def test_a_nu_at_its_limit_has_feasible_folds():
    X, y = blobs(40, distance=4)
    keep = (y == 0) | (np.arange(40) < 8)  # 4 rows of 24, so that nu can be at most 1/3
    assert NuSVC(nu=1 / 3, probability=True).fit(X[keep], y[keep]).score(X[keep], y[keep]) > 0.9


def test_weights_move_the_probabilities():
    X, y = blobs(1000, distance=0)
    by_class = SVC(probability=True, class_weight={1: 3}).fit(X, y).predict_proba(X)
    by_row = SVC(probability=True, gamma=1 / (4 * X.var())).fit(X, y, 1 + 2 * y).predict_proba(X)
    assert_allclose(by_class[:, 1].mean(), 0.75, atol=0.02)
    assert_allclose(by_row, by_class, atol=1e-3)


def test_a_weight_of_zero_leaves_the_row_out():
    X, y = blobs(200, 3)
    keep = np.arange(200) % 7 > 0
    weighted, without = SVC(probability=True).fit(X, y, keep), SVC(probability=True).fit(X[keep], y[keep])
    assert_allclose(weighted.predict_proba(X), without.predict_proba(X), atol=1e-9)


def test_storage_does_not_matter():
    X, y = blobs(150, 3)
    expected = SVC(kernel="linear", probability=True).fit(X, y).predict_proba(X)
    assert_allclose(
        SVC(kernel="linear", probability=True).fit(sp.csr_array(X), y).predict_proba(X), expected, atol=1e-6
    )
    supplied = SVC(kernel="precomputed", probability=True).fit(X @ X.T, y)
    assert_allclose(supplied.predict_proba(X @ X.T), expected, atol=0.02)


def test_the_seed_alone_decides_the_folds():
    X, y = blobs(2400, 4)

    def fit(parameters):
        return SVC(probability=True, **parameters).fit(X, y).probA_

    with ThreadPoolExecutor(2) as pool:
        first, *same, other = pool.map(fit, [{}, {}, {"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1}])
    for each in same:
        assert_array_equal(each, first)
    assert (other != first).all()


def test_a_fit_that_is_cut_short_still_has_probabilities():
    X, y = blobs(1000)
    with pytest.warns(ConvergenceWarning):
        model = SVC(probability=True, max_iter=30).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.6


def test_availability():
    X, y = blobs(40)
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "predict_log_proba")
    assert model.probA_.shape == model.probB_.shape == (0,)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(NotFittedError):
        SVC(probability=True).predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(X, y))).predict_proba(X), model.predict_proba(X))
