"""Wrappers, kinds of input, rows that are not the training rows, and mistakes."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, explain, export_libsvm, import_libsvm

X, THREE = make_blobs(90, 3, centers=3, cluster_std=4, random_state=0)
X = X / 4
TWO, Z = THREE % 2, X[:, 0] + np.sin(3 * X[:, 1])
MODELS = [(SVC(), TWO), (SVC(), THREE), (NuSVC(), THREE), (SVR(), Z), (NuSVR(), Z), (OneClassSVM(), None)]
every_model = pytest.mark.parametrize(("model", "y"), MODELS, ids=["two", "three", "nu", "svr", "nu-svr", "one"])


def exact(model, **parameters):
    return clone(model).set_params(**{"gamma": 0.5, "tol": 1e-8} | parameters)


def assert_same(got, expected, names=("slack", "distance", "margin", "primal", "dual")):
    for name in names:
        assert_allclose(getattr(got, name), getattr(expected, name), atol=1e-5, err_msg=name)


def gaussian(A, B):
    return rbf_kernel(A, B, gamma=0.5)


FORMS = {
    "dense": ("rbf", lambda rows: rows),
    "list": ("rbf", np.ndarray.tolist),
    "frame": ("rbf", lambda rows: pd.DataFrame(rows, columns=list("abc"))),
    "sparse": ("rbf", sp.coo_array),
    "precomputed": ("precomputed", lambda rows: gaussian(rows, X)),
    "callable": (gaussian, lambda rows: rows),
}


@every_model
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("error")
def test_every_form_of_input_on_training_and_other_rows(model, y, form):
    kernel, convert = FORMS[form]
    expected = explain(exact(model).fit(X, y), X, y)
    fitted = exact(model, kernel=kernel).fit(convert(X), y)
    report = explain(fitted, convert(X), y)
    assert report.is_training_data
    assert_same(report, expected)

    for rows in (np.arange(10, 40), np.arange(90)[::-1]):
        other = explain(fitted, convert(X[rows]), None if y is None else y[rows])
        assert not other.is_training_data
        assert_allclose(other.margin, expected.margin, atol=1e-5)
        assert_allclose(other.slack, expected.slack[rows], atol=1e-5)
        assert np.isnan([*other.alpha, *np.ravel([other.primal, other.dual, other.kkt_violation])]).all()
        assert "not the training rows" in str(other)

    terms = other.influences(3, count=None)
    assert terms["contribution"].sum() + terms.attrs["intercept"] == pytest.approx(terms.attrs["decision"])
    assert_allclose(terms["kernel"], gaussian(X[rows[[3]]], X[terms.index])[0])


@every_model
def test_the_report_agrees_with_the_solver(model, y):
    fitted = clone(model).fit(X, y)
    report = explain(fitted, X, y)
    assert np.max(report.kkt_violation) <= fitted.tol
    assert_allclose(report.duality_gap, fitted.duality_gap_, atol=1e-6)
    assert not any("KKT" in sentence for sentence in report.advice)


@every_model
def test_a_weight_is_so_many_copies(model, y):
    weight = np.random.default_rng(0).integers(-1, 4, len(X))
    copies = np.repeat(np.arange(len(X)), weight.clip(0))
    y_copies = None if y is None else y[copies]
    expected = explain(exact(model).fit(X[copies], y_copies), X[copies], y_copies)
    report = explain(exact(model).fit(X, y, sample_weight=weight), X, y, sample_weight=weight)
    assert_same(report, expected, ("margin", "primal", "dual", "errors", "error_bound"))
    assert ((report.role == "left out") == (weight <= 0)).all()


@pytest.mark.parametrize("weights", [(0.2, 0.5), (1, 3), (0, 1)])
def test_forgotten_weights_are_noticed(weights):
    model = SVC().fit(X, TWO, sample_weight=np.resize(weights, len(X)))
    assert "sample_weight" in explain(model, X, TWO).advice[0]


@pytest.mark.parametrize(("class_weight", "weight"), [(None, THREE), ({0: 0}, None)])
def test_a_class_with_no_weight(class_weight, weight):
    model = SVC(class_weight=class_weight).fit(X, THREE, sample_weight=weight)
    report = explain(model, X, THREE, sample_weight=weight)
    assert list(report.pairs) == [(1, 2)]
    assert report.kkt_violation < 1e-3


@pytest.mark.parametrize("parameters", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_an_indefinite_kernel_has_roles_but_no_margin(parameters):
    model = SVC(**parameters).fit(X, TWO)
    report = explain(model, X, TWO)
    assert np.isnan([report.margin, report.duality_gap, *report.distance]).all()
    assert report.kkt_violation <= model.tol
    assert report.errors == (model.predict(X) != TWO).sum()


def test_free_support_vectors_are_on_the_margin_at_a_loose_tolerance():
    rows, y = make_blobs(3000, 5, centers=2, cluster_std=6, random_state=0)
    report = explain(SVC(tol=0.05, gamma=0.02).fit(rows, y), rows, y)
    free = (report.alpha > 0) & (report.alpha < 1)
    assert free.any()
    assert set(report.role[free]) == {"on the margin"}
    assert not report.slack[free].any()


@pytest.mark.parametrize("parameters", [{"nu": 1}, {"nu": 1, "C": 1e-3}, {"nu": 0.4, "C": 1e-3}, {"nu": 0.9, "C": 1e4}])
def test_nu_regression_with_no_tube_or_no_free_support_vector(parameters):
    report = explain(exact(NuSVR(), **parameters).fit(X, Z), X, Z)
    assert report.margin >= 0
    assert report.kkt_violation < 1e-7


def test_small_batches_change_nothing(monkeypatch):
    model = SVC().fit(X, THREE)
    expected = explain(model, X, THREE)
    monkeypatch.setattr("widemargin.model.CHUNK_VALUES", 20)
    assert_same(explain(model, X, THREE), expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline("passthrough", model),
        lambda model: GridSearchCV(model, {"svc__C": [1]}, cv=2),
        lambda model: CalibratedClassifierCV(model, ensemble=False, cv=2),
    ],
)
def test_wrappers_are_seen_through(wrap):
    model = wrap(make_pipeline(StandardScaler(), PCA(2), exact(SVC()))).fit(X, THREE)
    seen = make_pipeline(StandardScaler(), PCA(2)).fit_transform(X)
    assert_same(explain(model, X, THREE), explain(exact(SVC()).fit(seen, THREE), seen, THREE))


def test_a_transformed_target():
    y = 500 + 100 * Z
    model = TransformedTargetRegressor(exact(SVR()), transformer=StandardScaler()).fit(X, y)
    report, scaled = explain(model, X, y), (y - y.mean()) / y.std()
    assert_same(report, explain(exact(SVR()).fit(X, scaled), X, scaled))
    assert_allclose(report.to_frame()[["target", "prediction"]], np.column_stack([y, model.predict(X)]))


def test_a_frame_keeps_its_index_and_a_wrong_label_is_found():
    rows, y = make_blobs(60, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    table = pd.DataFrame(rows, columns=["a", "b"], index=[f"r{i}" for i in range(60)]).assign(kind=["u", "v"] * 30)
    labels = pd.Series(np.array(["ash", "elm", "oak"])[y], dtype="category")
    truth, labels[7] = labels[7], "elm" if labels[7] == "ash" else "ash"
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    report = explain(make_pipeline(columns, SVC()).fit(table, labels), table, labels)
    assert report.to_frame().index.equals(table.index)
    assert report.suspicious()["rival"].to_dict() == {"r7": truth}
    assert len(report.to_frame(pair=("oak", "ash"))) == labels.isin(["oak", "ash"]).sum()
    for row in (table.iloc[7], table.iloc[[7]], table.iloc[7].tolist(), -53):
        pd.testing.assert_frame_equal(report.influences(row), report.influences(7))
    assert "r7" in report.influences(7).index


def test_influences_are_heaviest_first_and_follow_the_pair():
    model = SVC(decision_function_shape="ovo").fit(X, THREE)
    report = explain(model, X, THREE)
    terms = report.influences(X[0], 4, pair=(2, 0))
    assert len(terms) == 4
    assert terms["contribution"].abs().is_monotonic_decreasing
    assert terms["label"].tolist() == THREE[terms.index].tolist()
    assert terms.attrs["decision"] == pytest.approx(model.decision_function(X[:1])[0, 1])
    assert all(model.predict(X[[row]])[0] in report.influences(row).attrs["classes"] for row in range(10))


@pytest.mark.parametrize(("model", "y"), [(SVC(C=7), THREE), (SVR(C=7), Z), (OneClassSVM(), None)])
def test_an_imported_model_claims_no_parameters_that_its_file_lacks(model, y, tmp_path):
    export_libsvm(model.fit(X, y), tmp_path / "model")
    report = explain(import_libsvm(tmp_path / "model"), X, y)
    assert_same(report, explain(model, X, y), ("slack", "margin"))
    assert "C =" not in str(report)
    assert np.isnan(report.duality_gap).all()


def test_a_kernel_on_strings():
    def shared_letters(these, those):
        return np.array([[float(len(set(a) & set(b))) for b in those] for a in these])

    words, y = ["ab", "abc", "xy", "xyz"], [0, 0, 1, 1]
    report = explain(SVC(kernel=shared_letters, C=10).fit(words, y), words, y)
    assert report.margin == pytest.approx(1, abs=1e-3)  # half the distance from "ab" to "xy"
    assert report.influences("ax")["kernel"].tolist()[:2] == [1, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: explain(SVC(), X, TWO), NotFittedError, "not fitted"),
        (lambda m: explain(LogisticRegression().fit(X, TWO), X, TWO), TypeError, "found LogisticRegression"),
        (lambda m: explain(m, X), ValueError, "y is needed"),
        (lambda m: explain(m, X, TWO[1:]), ValueError, "90 rows but y has 89"),
        (lambda m: explain(m, X[:0], TWO[:0]), ValueError, "no rows"),
        (lambda m: explain(m, X[:, :2], TWO), ValueError, "2 features"),
        (lambda m: explain(m, X, THREE), ValueError, r"not trained on: \[2\]"),
        (lambda m: explain(m, X, TWO.astype(str)), ValueError, "not trained on"),
        (lambda m: explain(m, X, TWO, sample_weight=np.nan), ValueError, "sample_weight"),
        (lambda m: explain(SVR().fit(X, Z), X, np.r_[Z[1:], np.nan]), ValueError, "y is NaN or infinite in row 89"),
        (lambda m: explain(m, X, TWO).pair(0, 5), ValueError, "not a pair"),
        (lambda m: explain(m, X, TWO).influences(X[:2]), ValueError, "given 2 rows"),
        (lambda m: explain(m, X, TWO).influences(90), IndexError, "90 rows"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(SVC().fit(X, TWO))
