"""ONNX Runtime reproduces exported models."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as stock
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM

onnxruntime = pytest.importorskip("onnxruntime")
to_onnx = pytest.importorskip("skl2onnx").to_onnx
checker = pytest.importorskip("onnx.checker")
pytest.importorskip("widemargin.onnx")

RNG = np.random.default_rng(0)
FOUR = np.arange(120) % 4
TWO = FOUR % 2
X = RNG.normal(size=(120, 4)) + 1.5 * np.eye(4)[FOUR]
VALUES = np.sin(X[:, 0]) + X[:, 1]
NEW = 1.5 * RNG.normal(size=(400, 4))
KERNELS = ["rbf", "linear", "poly", "sigmoid", "laplacian"]


def run(model, rows=NEW, **settings):
    graph = to_onnx(model, rows[:1], **settings)
    checker.check_model(graph, full_check=True)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})


@pytest.mark.parametrize("kernel", KERNELS)
def test_two_classes(kernel):
    model = SVC(kernel=kernel, coef0=0.5).fit(X, TWO)
    labels, scores = run(model)
    assert_array_equal(labels, model.predict(NEW))
    assert_allclose(scores, np.outer(model.decision_function(NEW), [1, -1]), atol=1e-9)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("options", [{"zipmap": False}, {"zipmap": False, "raw_scores": True}])
@pytest.mark.parametrize("y", [TWO, FOUR], ids=["two", "four"])
def test_outputs_are_laid_out_as_for_scikit_learn(y, options):
    rows = NEW.astype(np.float32)
    ours, theirs = (run(kind(tol=1e-7).fit(X, y), rows, options=options) for kind in (SVC, stock.SVC))
    for found, expected in zip(ours, theirs, strict=True):
        assert found.dtype == expected.dtype
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "parameters", [{"break_ties": True}, {"decision_function_shape": "ovo"}, *({"kernel": each} for each in KERNELS)]
)
def test_several_classes(parameters):
    model = SVC(C=10, **parameters).fit(X, np.array(["é", "b", "a", "d"])[FOUR])
    labels, scores = run(model)
    assert_array_equal(labels, model.predict(NEW))
    assert_allclose(scores, model.decision_function(NEW), atol=1e-9)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("y", [TWO * 5 - 2, FOUR, FOUR == 1], ids=["two", "four", "booleans"])
def test_probabilities_and_the_labels_that_follow_them(kind, y):
    model = kind(probability=True, class_weight="balanced").fit(X, y)
    labels, chances = run(model, options={"zipmap": False})
    assert_array_equal(labels, model.predict(NEW))
    assert_allclose(chances, model.predict_proba(NEW), atol=1e-9)


def test_probabilities_come_as_a_map_by_default():
    model, rows = SVC(probability=True).fit(X, np.array(list("abcd"))[FOUR]), NEW[:3].astype(np.float32)
    _, maps = run(model, rows)
    assert_allclose([[each[label] for label in "abcd"] for each in maps], model.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [*(SVR(kernel=each) for each in KERNELS), NuSVR(), SVR(epsilon=100), SVRCV(Cs=[1, 4], gammas=1, epsilons=1, cv=2)],
    ids=repr,
)
def test_regression(model):
    (values,) = run(model.fit(X, VALUES))
    assert_allclose(values, model.predict(NEW)[:, None], atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_class(kernel):
    model = OneClassSVM(nu=0.2, kernel=kernel).fit(X)
    labels, scores = run(model)
    assert_array_equal(labels, model.predict(NEW)[:, None])
    assert_allclose(scores, model.decision_function(NEW)[:, None], atol=1e-9)


def test_a_large_C_on_offset_rows_survives_float32_input():
    model, rows = SVC(C=1e6, gamma=0.01).fit(X + 1e4, TWO), (NEW + 1e4).astype(np.float32)
    labels, scores = run(model, rows, options={"raw_scores": True})
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(scores[:, 1], model.decision_function(rows), rtol=1e-5, atol=1e-5)


def test_sparse_training_rows_and_integer_input():
    model, rows = SVC().fit(sp.csr_array(np.maximum(X - 1.5, 0)), FOUR), NEW.astype(np.int64)
    assert_array_equal(run(model, rows)[0], model.predict(rows))


def test_a_precomputed_kernel():
    model = SVC(kernel="precomputed").fit(X @ X.T, FOUR)
    assert_array_equal(run(model, NEW @ X.T)[0], model.predict(NEW @ X.T))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), SVC(probability=True)),
        make_pipeline(StandardScaler(), SVCCV(Cs=[1, 4], gammas=[0.2], cv=2, probability=True)),
        GridSearchCV(SVC(probability=True), {"C": [1, 4]}, cv=2),
        CalibratedClassifierCV(SVC(), ensemble=False, cv=2),
    ],
    ids=["pipeline", "search", "grid", "calibrated"],
)
@pytest.mark.parametrize("y", [TWO, FOUR], ids=["two", "four"])
def test_inside_scikit_learn_wrappers(model, y):
    rows = NEW.astype(np.float32)
    labels, chances = run(model.fit(X, y), rows, options={"zipmap": False})
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(chances, model.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("opset", [13, 18])
def test_older_opsets(opset):
    model = SVC(kernel="laplacian", probability=True).fit(X, FOUR)
    assert_array_equal(run(model, target_opset=opset, options={"zipmap": False})[0], model.predict(NEW))


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="Python function"):
        run(SVR(kernel=lambda a, b: a @ b.T).fit(X, VALUES))
    with pytest.raises(ValueError, match="target_opset=13"):
        run(SVC().fit(X, TWO), target_opset=12)
    with pytest.raises(ValueError, match="labels"):
        run(SVC().fit(X, TWO.astype(np.uint64) + 2**63))
    with pytest.raises(ValueError, match="2 GB"):
        run(SVC().fit(sp.eye_array(120, 3_000_000, format="csr"), TWO))
    with pytest.raises(NotFittedError):
        run(SVC())
