"""Kernel values shared between the fits of a search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVCCV, SVRCV
from widemargin.kernels.gram import EXACT
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.tiled import TiledGram
from widemargin.tuning import paths
from widemargin.tuning.stored import StoredGram

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2100, 4))
WIDE = X[:1200] @ RNG.normal(size=(4, 320)) / 18
VALUES = X[:, 0] * X[:, 1] + RNG.normal(size=2100) / 3


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(1500, 900), (900, 1500), (1, 1), (0, 5)])
def test_blocks_and_products(shape, threads):
    gram = StoredGram(TiledGram(Kernel("rbf", 0.5), X, threads))
    rows, cols = (RNG.integers(2100, size=size) for size in shape)  # with repeats, as a regression has
    weights, expected = RNG.normal(size=shape[1]), rbf_kernel(X, gamma=0.5)[rows][:, cols]
    for precision in gram.precisions if len(rows) else gram.precisions[:1]:
        block, error = np.empty(shape, precision.dtype), 1e-12 if precision is EXACT else 1e-5
        gram.block(rows, cols, block, precision)
        assert_allclose(block, expected, atol=error)
        assert_allclose(gram.product(rows, cols, weights, precision), expected @ weights, atol=30 * error)


@pytest.mark.parametrize(
    ("search", "y"),
    [
        (SVCCV(Cs=[1, 8], gammas=[0.1, 0.5], cv=3), VALUES[:1200] > 0),
        (SVRCV(Cs=[1, 8], gammas=[0.1, 0.5], epsilons=[0.2], cv=3), VALUES[:1200]),
    ],
    ids=["classes", "regression"],
)
def test_wide_rows_are_stored_within_the_cache_and_score_the_same(search, y, monkeypatch):
    made = []
    monkeypatch.setattr(paths, "StoredGram", lambda gram: made.append(gram) or StoredGram(gram))
    stored = search.fit(WIDE, y).cv_results_["mean_test_score"]
    assert len(made) == 2
    assert_array_equal(search.set_params(n_jobs=1).fit(WIDE, y).cv_results_["mean_test_score"], stored)
    assert_allclose(search.set_params(cache_size=5).fit(WIDE, y).cv_results_["mean_test_score"], stored, atol=0.001)
    assert len(made) == 4


def test_a_kernel_function_is_spared_most_calls():
    asked = []

    def kernel(left, right):
        asked.append(len(left) * len(right))
        return rbf_kernel(left, right, 0.5)

    scores = SVCCV(Cs=[1, 4, 16], kernel=kernel).fit(X, VALUES > 0).cv_results_["mean_test_score"]
    assert sum(asked) < 5 * len(X) ** 2
    assert_allclose(scores, SVCCV(Cs=[1, 4, 16], gammas=[0.5]).fit(X, VALUES > 0).cv_results_["mean_test_score"], 0.002)
