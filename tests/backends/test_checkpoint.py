import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, NuSVC, checkpoint

KILLED_FIT = """
import itertools, os, signal, sys
import numpy as np
from widemargin import SVC, checkpoint

checkpoint.LEAST_INTERVAL, checkpoint.SAVING_SHARE = 0, np.inf
savez, saves = np.savez, itertools.count(1)

def die_while_saving(file, **arrays):
    savez(file, **arrays)
    if next(saves) == 8:
        file.truncate(100)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

np.savez, data = die_while_saving, np.load(sys.argv[1])
SVC(C=30, checkpoint=sys.argv[2]).fit(data["X"], data["y"])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.checkpoint"


def test_a_fit_killed_outright_resumes_to_the_same_optimum(data, path, assert_same_optimum):
    np.savez(path.with_name("data.npz"), X=data.X, y=data.labels)
    process = subprocess.run([sys.executable, "-c", KILLED_FIT, path.with_name("data.npz"), path], capture_output=True)
    assert process.returncode and not process.stderr
    resumed, afresh = SVC(C=30, checkpoint=path).fit(data.X, data.labels), SVC(C=30).fit(data.X, data.labels)
    assert_same_optimum(resumed, afresh, data.X)
    assert 0 < resumed.n_iter_[0] < afresh.n_iter_[0]


def test_every_formulation_resumes(data, formulation, path, assert_same_optimum):
    model, y = formulation
    afresh = clone(model).fit(data.X, y)
    with pytest.warns(ConvergenceWarning):
        model.set_params(checkpoint=path, max_iter=int(np.max(afresh.n_iter_)) // 2).fit(data.X, y)
    assert_same_optimum(model.set_params(max_iter=-1).fit(data.X, y), afresh, data.X)
    assert np.sum(model.fit(data.X, y).n_iter_) <= 0.05 * np.sum(afresh.n_iter_)


def test_an_interrupt_saves_what_was_reached(data, path, monkeypatch):
    note, seen = checkpoint.Checkpoint.note, []

    def interrupted(self, machine, beta):
        note(self, machine, beta)
        seen.append(beta.copy())
        if len(seen) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "note", interrupted)
    with pytest.raises(KeyboardInterrupt):
        SVC(checkpoint=path).fit(data.X, data.labels)
    with np.load(path) as saved:
        np.testing.assert_array_equal(saved["values"], seen[-1][seen[-1] != 0])
    assert seen[-1].any()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_another_problem_is_refused_and_the_file_kept(data, path, storage):
    X, y, model = data.X[:300], data.labels[:300], SVC(gamma=0.2, checkpoint=path)
    model.fit(storage(X), y)
    saved, nudged = path.read_bytes(), X.copy()
    nudged[150, 3] += 1e-9
    others = [
        (model, nudged, y, None, "not the same X"),
        (model, X[::-1], y[::-1], None, "not the same X or y"),
        (model, X, ~y, None, "not the same y"),
        (model, X, y, 2.0, "not the same weights"),
        (clone(model).set_params(C=2), X, y, None, "C=1.0, and this one has 2.0"),
        (clone(model).set_params(gamma=0.3), X, y, None, "gamma=0.2, and this one has 0.3"),
        (clone(model).set_params(kernel="poly"), X, y, None, "kernel=rbf"),
        (NuSVC(gamma=0.2, checkpoint=path), X, y, None, "kind=c_svc"),
    ]
    for other, rows, labels, weights, reason in others:
        with pytest.raises(ValueError, match=reason):
            other.fit(storage(rows), labels, weights)
    assert path.read_bytes() == saved


def test_a_tighter_tol_goes_on_from_a_looser_one(data, path):
    SVC(tol=0.1, checkpoint=path).fit(data.X, data.labels)
    assert SVC(tol=1e-6, checkpoint=path).fit(data.X, data.labels).kkt_violation_ <= 1e-6


def test_a_kernel_function_is_known_by_its_values(path):
    words, y = ["a", "bb", "cccc", "ddddd"], [0, 0, 1, 1]

    def kernel(power):
        return lambda left, right: np.outer(list(map(len, left)), list(map(len, right))) ** power

    for _ in range(2):
        SVC(kernel=kernel(1), checkpoint=path).fit(words, y)
    with pytest.raises(ValueError, match="not the same kernel values"):
        SVC(kernel=kernel(2), checkpoint=path).fit(words, y)


def test_a_file_that_is_no_checkpoint_is_never_overwritten(data, path):
    X, y = data.X[:100], data.labels[:100]
    path.touch()  # as a temporary file starts out
    SVC(checkpoint=path).fit(X, y)
    for content in path.read_bytes()[:-40], b"a,b\n1,2\n":
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a checkpoint"):
            SVC(checkpoint=path).fit(X, y)
        assert path.read_bytes() == content


def test_a_missing_folder_is_named(data, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        SVC(checkpoint=tmp_path / "nowhere" / "fit").fit(data.X, data.labels)
