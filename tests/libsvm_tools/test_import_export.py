import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, export_libsvm, import_libsvm

CASES = [
    (SVC(), [1, 0]),
    (SVC(kernel="linear"), [-1, 1]),
    (NuSVC(kernel="poly", degree=2, coef0=1), [7, -2, 30, 0]),
    (OneClassSVM(), [-1, 1]),
    (SVR(kernel="sigmoid", gamma=0.02), None),
    (NuSVR(), None),
]


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("svm", "labels"), CASES)
def test_an_estimator_comes_back_as_it_left(svm, labels, storage, problem):
    data = problem(labels)
    export_libsvm(svm.fit(storage(data.X), data.y), "model")
    widemargin.save(import_libsvm("model"), "native")
    for back in (import_libsvm("model"), widemargin.load("native"), pickle.loads(pickle.dumps(import_libsvm("model")))):
        assert type(back) is type(svm)
        assert_array_equal(back.intercept_, svm.intercept_)
        assert_array_equal(back.dual_coef_, sp.csr_matrix(svm.dual_coef_).toarray())
        assert_allclose(back.predict(storage(data.X_test)), svm.predict(data.X_test), atol=1e-12)


@pytest.mark.parametrize(("svm", "labels"), CASES)
def test_libsvm_predicts_with_an_exported_estimator(svm, labels, problem, theirs):
    data = problem(labels)
    export_libsvm(svm.fit(data.X, data.y), "model")
    theirs("predict test model out")
    assert_allclose(np.loadtxt("out"), svm.predict(data.X_test), atol=1e-11)


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [-1, 1], [7, -2, 30, 0]])
def test_probabilities_survive_both_ways_whatever_the_order_of_labels(labels, problem, theirs):
    data = problem(labels)
    theirs("train -b 1 train theirs")
    fitted = SVC(probability=True, random_state=0).fit(data.X, data.y)
    export_libsvm(fitted, "ours")
    for svm, model in ((import_libsvm("theirs"), "theirs"), (fitted, "ours")):
        theirs(f"predict -b 1 test {model} out")
        order = np.argsort(np.loadtxt("out", usecols=range(1, len(labels) + 1), max_rows=1))
        # Coupling stops at LIBSVM's tolerance, on a path that depends on the order of the classes.
        tolerance = 5e-3 if model == "theirs" and len(labels) > 2 else 1e-6
        assert_allclose(svm.predict_proba(data.X_test), np.loadtxt("out", skiprows=1)[:, 1 + order], atol=tolerance)


def test_importing_sorts_the_classes_and_turns_pairs_round(problem, ours):
    data = problem([7, -2, 30, 0])
    ours("train -g 0.3 -e 1e-8 train model")
    imported = import_libsvm("model").set_params(decision_function_shape="ovo")
    fitted = SVC(gamma=0.3, tol=1e-8, decision_function_shape="ovo").fit(data.X, data.y)
    assert_array_equal(imported.classes_, [-2, 0, 7, 30])
    assert_array_equal(imported.support_vectors_, fitted.support_vectors_)
    assert_allclose(imported.decision_function(data.X_test), fitted.decision_function(data.X_test), atol=1e-6)


def test_a_precomputed_kernel(problem):
    data = problem([0, 1, 2])
    svm = SVC(kernel="precomputed").fit(data.X @ data.X.T, data.y)
    export_libsvm(svm, "model")
    back, K = import_libsvm("model", n_features=len(data.X)), data.X_test @ data.X.T
    assert_array_equal(back.support_, svm.support_)
    assert_allclose(back.decision_function(K), svm.decision_function(K))


def test_width_and_first_index(problem):
    data = problem([0, 1])
    X = np.column_stack([data.X, np.zeros((len(data.X), 40))])
    svm = SVC().fit(X, data.y)
    export_libsvm(svm, "model", zero_based=True)
    with pytest.raises(ValueError, match="zero_based=True"):
        import_libsvm("model")
    with pytest.raises(ValueError, match="at least 5"):
        import_libsvm("model", zero_based=True, n_features=4)
    back = import_libsvm("model", zero_based=True, n_features=45)
    assert sp.issparse(back.support_vectors_)
    assert_allclose(back.decision_function(X + 1), svm.decision_function(X + 1))


def test_a_search_exports_its_best_estimator(problem):
    data = problem([0, 1])
    search = GridSearchCV(SVC(), {"C": [0.1, 10]}, cv=2).fit(data.X, data.y)
    export_libsvm(search, "model")
    assert_array_equal(import_libsvm("model").dual_coef_, search.best_estimator_.dual_coef_)


@pytest.mark.parametrize(
    ("svm", "labels", "cause"),
    [
        (SVC(kernel="laplacian"), [0, 1], "kernel"),
        (SVC(kernel=lambda A, B: A @ B.T), [0, 1], "kernel"),
        (SVC(), ["1", "2"], "labels"),
        (SVC(), [0, 2**31], "labels"),
        (SVC(break_ties=True), [0, 1, 2], "break_ties"),
        (make_pipeline(StandardScaler(), SVC()), [0, 1], "preparation"),
    ],
)
def test_export_refuses_what_the_format_cannot_hold(svm, labels, cause, problem):
    data = problem(range(len(labels)))
    with pytest.raises(NotFittedError):
        export_libsvm(svm, "model")
    with pytest.raises(ValueError, match=f"cannot hold .*{cause}"):
        export_libsvm(svm.fit(data.X, np.array(labels)[data.y]), "model")
    assert not Path("model").exists()
