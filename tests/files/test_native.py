"""The model file: everything comes back, and a bad file or model gets a clear error."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC as ForeignSVC

import widemargin

X = np.random.default_rng(0).normal(size=(45, 3))
CLASSES = np.array(["a", "b", "c"])[np.argsort(X[:, 0]).argsort() // 15]
VALUES = np.sin(X[:, 0])
FRAME = pd.DataFrame(X, columns=["p", "q", "r"])
CASES = {
    "classes": ("SVC", {"probability": True, "random_state": np.random.RandomState(0)}, X, CLASSES),
    "frame": ("SVC", {"class_weight": {"a": 2.0}, "C": np.float32(2)}, FRAME, pd.Series(CLASSES)),
    "hard margin": ("SVC", {"C": np.inf, "kernel": "linear", "class_weight": {True: 2}}, X, X[:, 0] > 0),
    "sparse": ("NuSVC", {"kernel": "poly", "coef0": 1}, sparse.csr_array(X), CLASSES),
    "precomputed": ("SVR", {"kernel": "precomputed"}, X @ X.T, VALUES),
    "no support vectors": ("SVR", {"epsilon": 10}, X, VALUES),
    "nu": ("NuSVR", {"kernel": "laplacian"}, X, VALUES),
    "one class": ("OneClassSVM", {}, X, None),
    "search": ("SVCCV", {"cv": model_selection.StratifiedKFold(3, shuffle=True, random_state=1)}, FRAME, CLASSES),
    "regression search": ("SVRCV", {"Cs": [1, 2], "cv": model_selection.RepeatedKFold(n_repeats=1)}, X, VALUES),
}


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, BaseEstimator):
        assert_same(found.__getstate__(), expected.__getstate__())
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, np.random.RandomState):
        np.testing.assert_equal(found.get_state(), expected.get_state())
    elif sparse.issparse(expected):
        assert_same(found.toarray(), expected.toarray())
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert repr(found) == repr(expected)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.model"


@pytest.fixture
def saved(path):
    widemargin.save(widemargin.SVC().fit(X, CLASSES), path)
    return path


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    description = json.loads(members["widemargin.json"])
    change(description, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"widemargin.json": json.dumps(description)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back_whole(path, case):
    name, parameters, data, y = CASES[case]
    model = getattr(widemargin, name)(**parameters).fit(data, y)
    widemargin.save(model, path)
    loaded = widemargin.load(path)
    assert_same(loaded, model)
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            np.testing.assert_array_equal(getattr(loaded, method)(data), getattr(model, method)(data))
    assert len(loaded.fit(data, y).predict(data)) == len(X)


def test_what_cannot_be_saved_is_refused_and_the_old_file_stays(saved):
    class SVC(widemargin.SVC):
        pass

    before = saved.read_bytes()
    for model, error, message in (
        (widemargin.SVC(kernel=lambda a, b: a @ b.T).fit(X, CLASSES), TypeError, "SVC.kernel: it is a function"),
        (widemargin.SVC(), NotFittedError, "not fitted"),
        (ForeignSVC().fit(X, CLASSES), TypeError, "not sklearn.svm"),
        (SVC().fit(X, CLASSES), TypeError, "widemargin's own"),
    ):
        with pytest.raises(error, match=message):
            widemargin.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_truncated_file_is_refused_wherever_it_ends(saved):
    whole = saved.read_bytes()
    for length in [*range(50, len(whole), 97), len(whole) - 1]:
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="incomplete or damaged"):
            widemargin.load(saved)


def test_a_changed_byte_never_gives_another_model(saved):
    whole, model = saved.read_bytes(), widemargin.load(saved)
    refused = 0
    for place in range(0, len(whole), 41):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            loaded = widemargin.load(saved)
        except ValueError:
            refused += 1
        else:
            assert_same(loaded, model)
    assert refused > len(whole) / 41 / 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a widemargin model"),
        (pickle.dumps([1]), "not a widemargin model"),
        (b"PK\5\6" + bytes(18), "not a widemargin model"),
        (b"svm_type c_svc\n", "is a LIBSVM model"),
    ],
)
def test_a_foreign_file_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        widemargin.load(path)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda description, _: description.update(version=99, written_by="7.0"))
    with pytest.raises(ValueError, match=r"format 99, from widemargin 7\.0.*Upgrade"):
        widemargin.load(saved)


def test_only_the_listed_kinds_are_built(saved):
    rewrite(saved, lambda description, _: description["model"].update(kind="LinearSVC"))
    with pytest.raises(ValueError, match="holds a LinearSVC, unknown to this release"):
        widemargin.load(saved)


def test_a_pickled_array_is_not_opened(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    rewrite(saved, lambda _, members: members.update({"0.npy": (tmp_path / "objects.npy").read_bytes()}))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        widemargin.load(saved)
