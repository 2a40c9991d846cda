"""Every Gram matrix, in every precision that it offers, against kernels written straight from their definitions."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from audit import kernel_matrix
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.kernels import sparse
from widemargin.kernels.factory import training_gram
from widemargin.kernels.gram import EXACT
from widemargin.kernels.kernel import BUILT_IN, Kernel
from widemargin.kernels.linear import LinearGram
from widemargin.kernels.storage import best_storage, canonical, compressed
from widemargin.kernels.supplied import TILE_SIDE, CallableGram, PrecomputedGram
from widemargin.kernels.tiled import TiledGram
from widemargin.kernels.variance import pooled_variance

STORAGES = {"float64": np.asarray, "float32": partial(np.asarray, dtype=np.float32), "sparse": canonical}
STORAGES["full sparse"] = canonical


@pytest.fixture(autouse=True)
def sparse_rows_keep_their_slots(request, monkeypatch):
    """These tests' rows are full enough to be spread out, which would leave the slots untested."""
    if "storage" in request.fixturenames and request.getfixturevalue("storage") == "sparse":
        monkeypatch.setattr(sparse, "FULL", np.inf)


def points(rows, columns, seed=0):
    """Exact in float32, with many zeros and one empty row."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.6)
    X[rows // 2] = 0
    return X.astype(np.float32).astype(np.float64)


def exact(kernel, A, B):
    return kernel_matrix(kernel.function, A, B, kernel.gamma, kernel.degree, kernel.coef0, np.longdouble).astype(float)


def assert_matches(gram, K, row_sizes=None, margin=16):
    """`block` and `product`, on shuffled and repeated indices, within the error that each precision declares."""
    rng = np.random.default_rng(1)
    row_sizes = gram.sizes if row_sizes is None else row_sizes
    for height, width in (1, 1), (7, 65), (K.shape[0], K.shape[1] - 1):
        rows, cols = rng.integers(K.shape[0], size=height), rng.integers(K.shape[1], size=width)
        wanted, scales = K[np.ix_(rows, cols)], np.outer(row_sizes[rows], gram.sizes[cols])
        table = sp.csr_array(rng.normal(size=(width, 4)) * (rng.random((width, 4)) < 0.5))
        for precision in gram.precisions:
            allowed, framed = margin * precision.error * scales, np.full((height + 1, width + 3), 7, precision.dtype)
            gram.block(rows, cols, framed[:height, :width], precision)
            assert (np.abs(framed[:height, :width] - wanted) <= allowed).all()
            assert (framed[height] == 7).all()
            assert (framed[:, width:] == 7).all()
            for weights in rng.normal(size=width), table:
                errors = np.abs(gram.product(rows, cols, weights, precision) - wanted @ weights)
                assert (errors <= allowed @ abs(weights)).all()


@pytest.mark.parametrize("columns", [1, 17, 67])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("function", BUILT_IN)
def test_built_in_kernels(function, storage, columns):
    X, kernel = points(131, columns), Kernel(function, 0.7 / columns, 3, 0.5)
    assert_matches(TiledGram(kernel, STORAGES[storage](X)), exact(kernel, X, X))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("function", BUILT_IN)
def test_other_rows_against_the_training_rows(function, storage):
    X, others, kernel = points(70, 50), 1.5 * points(33, 50, seed=2).round(), Kernel(function, 0.02, 2, 1.0)
    gram = TiledGram(kernel, STORAGES[storage](X)).against(STORAGES[storage](others), 1)
    assert_matches(gram, exact(kernel, others, X), gram.row_sizes())


@pytest.mark.parametrize("function", ["rbf", "laplacian"])
def test_thin_and_full_sparse_rows_meet_in_any_order(function):
    full, kernel = points(70, 300), Kernel(function, 0.005)
    thin = np.eye(300)[:40]
    for X in thin, full:
        own = TiledGram(kernel, canonical(X))
        for others in thin, full, thin:
            gram = own.against(canonical(others), 1)
            assert gram.rows.is_full == (others is full)
            assert_matches(gram, exact(kernel, others, X), gram.row_sizes())


@pytest.mark.parametrize("degree", [0, 1, 2, 5, 8])
def test_polynomial_degrees(degree):
    X, kernel = points(70, 4), Kernel("poly", 0.3, degree, -1.0)
    assert_matches(TiledGram(kernel, X), exact(kernel, X, X))


@pytest.mark.parametrize("storage", ["float64", "sparse", "full sparse"])
@pytest.mark.parametrize("function", ["rbf", "laplacian"])
def test_distances_survive_far_clusters(function, storage):
    X, kernel = points(80, 3), Kernel(function, 0.5)
    X[::2] += 1e9
    assert_matches(TiledGram(kernel, STORAGES[storage](X)), exact(kernel, X, X))


def test_ordinary_data_is_offered_a_faster_precision_than_float64():
    precisions = TiledGram(Kernel("rbf", 0.01), points(70, 60)).precisions
    assert len(precisions) > 1
    assert precisions[-1] is EXACT


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("centred", [False, True])
def test_linear_gram(storage, centred):
    X = points(90, 5)
    X[:, 0] = X[:, 0].round() + 4096
    gram = LinearGram(STORAGES[storage](X), centred=centred)
    assert (abs(gram.origin[0] - 4096) < 3) == centred
    assert_matches(gram, (X - gram.origin) @ (X - gram.origin).T)


def test_supplied_kernels_across_tiles():
    X = points(TILE_SIDE + 9, 3)
    K = kernel_matrix("rbf", X, X)
    assert_matches(PrecomputedGram(K).examined(len(X)), K)
    assert_matches(CallableGram(partial(kernel_matrix, "rbf"), X, X).examined(len(X)), K)


@pytest.mark.parametrize("storage", ["float64", "sparse", "full sparse"])
def test_threads_do_not_change_a_product(storage):
    X, rows = points(1500, 60), np.arange(1500)
    gram = TiledGram(Kernel("rbf", 0.02), STORAGES[storage](X))
    for precision in gram.precisions:
        alone, shared = (
            gram.with_threads(threads).product(rows, rows, X[:, 0].copy(), precision) for threads in (1, 3)
        )
        assert_array_equal(alone, shared)


def test_very_wide_rows():
    X, kernel = points(70, 20_000), Kernel("poly", 1e-4, 2, 1.0)
    assert_matches(TiledGram(kernel, X), exact(kernel, X, X), margin=np.sqrt(20_000))  # as a long sum's error grows


@pytest.mark.parametrize("function", ["linear", "poly", "rbf", "laplacian"])
def test_the_diagonal(function):
    X, kernel = points(40, 3), Kernel(function, 0.3, 3, 1.0)
    assert_allclose(training_gram(kernel, X, zero_sum=False).diagonal, exact(kernel, X, X).diagonal())


@pytest.mark.parametrize("columns", [1, 8, 21])
def test_compression_loses_nothing(columns):
    X = points(300, columns)
    assert_array_equal(compressed(X).toarray(), X)


def test_storage_follows_the_zeros_and_not_the_container():
    assert sp.issparse(best_storage(np.eye(50)))
    assert not sp.issparse(best_storage(sp.csr_array(np.ones((50, 4)))))


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("storage", ["float64", "sparse", "full sparse"])
def test_variance_counts_a_weight_as_copies(storage, offset):
    X, weights = points(50, 4) + offset, np.arange(50) % 4
    wanted = (X - offset).repeat(weights, axis=0).var()
    assert pooled_variance(STORAGES[storage](X), weights.astype(float)) == pytest.approx(wanted, rel=1e-9)
