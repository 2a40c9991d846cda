"""However the rows or the kernel are supplied, the model is the same and the input is left alone."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from audit import kernel_matrix
from numpy.testing import assert_allclose, assert_array_equal
from oracles import KERNELS, LARGE, MEDIUM, NAMES, SMALL, blobs, coefficients, data_for, fit_checked, gram, make, values

from widemargin import SVC
from widemargin.kernels.factory import WHOLE_CALL_ROWS

sizes = pytest.mark.parametrize("rows", [SMALL, MEDIUM])


def thinned(rows, classes=2):
    """Mostly zeros, some rows wholly so, and exact in float32."""
    X, y = blobs(rows, classes, columns=12, radius=2)
    X = (X * 8).round() / 8 * (np.abs(X) > 1.4)
    X[5:9] = 0
    return X, y


def with_long_indices(X):
    S = sp.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def untidy(X):
    """Each entry stored as two halves, in falling column order, in read-only buffers."""
    S = sp.csr_matrix(X[:, ::-1])
    S = sp.csr_matrix((S.data.repeat(2) / 2, X.shape[1] - 1 - S.indices.repeat(2), 2 * S.indptr), X.shape)
    for buffer in S.data, S.indices, S.indptr:
        buffer.flags.writeable = False
    return S


def with_stored_zeros(X):
    S = sp.csr_array(np.ones(X.shape))
    S.data[:] = X.ravel()
    return S


CONTAINERS = {
    **{
        name: getattr(sp, name)
        for name in ("csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array", "bsr_array")
    },
    "64-bit indices": with_long_indices,
    "untidy": untidy,
    "stored zeros": with_stored_zeros,
    "sparse float32": partial(sp.csr_array, dtype=np.float32),
    "float32": partial(np.asarray, dtype=np.float32),
    "big-endian": partial(np.asarray, dtype=">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
}


def contents(X):
    return pickle.dumps((X.data, X.indices, X.indptr) if hasattr(X, "indptr") else X)


@sizes
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container, rows):
    X, y = thinned(rows, classes=3 if rows == SMALL else 2)
    given = CONTAINERS[container](X)
    before = contents(given)
    for kernel in "rbf", "linear":
        plain, model = SVC(kernel=kernel, tol=1e-7).fit(X, y), fit_checked(SVC(kernel=kernel, tol=1e-7), given, y)
        for fitted, rows_given in (model, given), (model, X), (plain, given):
            assert_allclose(values(fitted, rows_given), values(plain, X), atol=1e-5)
        assert sp.issparse(model.support_vectors_) == sp.issparse(model.dual_coef_) == sp.issparse(given)
    assert contents(given) == before


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", NAMES)
def test_small_fits_agree_closely_whatever_supplies_the_kernel(name, kernel):
    X, y = data_for(name, SMALL + 1)
    plain = make(name, **KERNELS[kernel]).fit(X, y)
    for supplier, given in (kernel, sp.csr_array(X)), ("precomputed", gram(plain, X)), (partial(gram, plain), X):
        model = make(name, **KERNELS[kernel] | {"kernel": supplier}).fit(given, y)
        assert_array_equal(model.support_, plain.support_)
        assert_allclose(coefficients(model, len(X)), coefficients(plain, len(X)), rtol=1e-7, atol=1e-9)
        assert_allclose(values(model, given), values(plain, X), atol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_large_sparse_fits(kernel):
    X, y = thinned(LARGE)
    model = fit_checked(SVC(**KERNELS[kernel]), sp.csr_array(X), y)
    others = sp.csr_array(np.r_[X[:9], np.eye(12)])
    assert_allclose([model.decision_function(others[[i]])[0] for i in range(21)], model.decision_function(others))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool])
def test_whole_numbers_do_not_wrap(dtype):
    X, y = blobs(SMALL)
    X = np.clip(100 * X, 0, 255).astype(dtype)
    for given in X, sp.csr_array(X):
        fit_checked(SVC(kernel="poly"), given, y)


@sizes
@pytest.mark.parametrize("order", ["C", "F"])
def test_read_only_memory_maps(tmp_path, rows, order):
    X, y = blobs(rows)
    weights, maps = 1.0 + y, []
    for index, array in enumerate([np.asarray(X, order=order), y, weights]):
        np.save(tmp_path / f"{index}.npy", array)
        maps.append(np.load(tmp_path / f"{index}.npy", mmap_mode="r"))
    model = fit_checked(SVC(), *maps)
    assert_array_equal(model.decision_function(maps[0]), SVC().fit(X, y, weights).decision_function(X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_large_precomputed_kernel_with_several_classes(dtype):
    X, y = blobs(1500, classes=3)
    K = kernel_matrix("rbf", X, X, 0.3).astype(dtype)
    model = fit_checked(SVC(kernel="precomputed"), K, y)
    assert_allclose(values(model, K[:9]), values(SVC(gamma=0.3).fit(X, y), X[:9]), atol=0.01)
    for wrong in K[:9, :9], K[:9].T:
        with pytest.raises(ValueError, match="1500"):
            model.predict(wrong)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_a_function_sees_a_small_set_whole_and_a_large_one_in_blocks(rows):
    (X, y), shapes = blobs(rows), []

    def function(A, B):
        shapes.append((len(A), len(B)))
        return kernel_matrix("rbf", A, B, 0.3)

    model = SVC(kernel=function).fit(X, y)
    found = model.decision_function(X[:9])
    assert {width == rows for _, width in shapes} == {rows <= WHOLE_CALL_ROWS}
    assert_allclose(found, SVC(gamma=0.3).fit(X, y).decision_function(X[:9]), atol=0.01)


def test_a_function_of_strings():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters, C=10).fit(["abc", "abd", "xyz", "xyw"], [0, 0, 1, 1])
    assert model.predict(["cab", "zyx"]).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["SVC", "OneClassSVM"])
def test_hyperplanes_too_large_for_an_array_stay_sparse(name, monkeypatch):
    X, y = blobs(90, classes=3, columns=8, radius=3)
    X = sp.csr_array(np.column_stack([X * (np.abs(X) > 1.3), np.zeros((90, 30)), X[:, 0] + 1000]))
    dense = make(name, kernel="linear").fit(X, y)
    expected, planes = dense.decision_function(X), dense.coef_.toarray()
    monkeypatch.setattr("widemargin.model.DENSE_PLANES", 0)
    model = make(name, kernel="linear").fit(X, y)
    assert_allclose(model.coef_.toarray(), planes, rtol=1e-9, atol=1e-9)
    for rows in X, X.toarray():
        assert_allclose(model.decision_function(rows), expected, atol=1e-6)
