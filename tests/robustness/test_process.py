"""Signals, threads, forks, a read-only install, and memory."""

import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracles import LARGE, NAMES, blobs, data_for, make, values
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

import widemargin
from widemargin import SVC

THREADS = 2


def cpu_seconds_to_stop(job):
    """From a SIGINT sent during the job to its KeyboardInterrupt. CPU time, so that a busy machine does not count."""
    start, sent, over = time.process_time(), [], threading.Event()

    def interrupt():
        while time.process_time() < start + 0.7:
            if over.wait(0.01):
                return
        sent.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler, sender = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Thread(target=interrupt)
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            job()
        return time.process_time() - sent[0]
    finally:
        over.set()
        sender.join()
        signal.signal(signal.SIGINT, handler)


LONG_FITS = {
    "one machine": (dict(C=100, gamma=0.2), dict(rows=100_000, columns=10)),
    "machines side by side": (dict(C=100, gamma=0.2), dict(rows=150_000, classes=6, columns=10)),
    "many columns": (dict(C=100), dict(rows=40_000, columns=400)),
    "badly conditioned": (dict(C=1e7, gamma=0.01), dict(rows=20_000, columns=8)),
    "linear": (dict(C=1e4, kernel="linear"), dict(rows=40_000, columns=400)),
}


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("job", LONG_FITS)
def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model(job):
    parameters, shape = LONG_FITS[job]
    (X, y), model = blobs(**shape, radius=0.3), SVC(**parameters, n_jobs=THREADS)
    before = values(model.fit(X[:900], y[:900]), X[:50])
    assert cpu_seconds_to_stop(lambda: model.fit(X, y)) < THREADS * 1.0
    assert model.shape_fit_[0] == 900
    assert_array_equal(values(model, X[:50]), before)
    start = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - start < 0.25, "a thread is still at work"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_prediction():
    model = SVC(gamma=5, n_jobs=THREADS).fit(*blobs(6000, columns=10))
    rows = np.ones((2_000_000, 10))
    model.decision_function(rows[:100])
    assert cpu_seconds_to_stop(lambda: model.decision_function(rows)) < THREADS * 1.0


def test_max_time_ends_a_long_fit_with_a_usable_model(monkeypatch):
    X, y = blobs(100_000, columns=10, radius=2)
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 200)  # so that a busy machine gets as far
    with pytest.warns(ConvergenceWarning, match="max_time=0.3.*violation reached"):
        model = SVC(C=1e5, gamma=0.02, max_time=0.3).fit(X, y)
    assert model.fit_status_ == 1
    assert model.score(X[:2000], y[:2000]) > 0.8


def fitted_values(name):
    X, y = data_for(name, LARGE, columns=20)
    return values(make(name, n_jobs=THREADS).fit(X, y), X)


def test_fits_from_several_threads_equal_the_serial_fits():
    limits, alone = threadpool_info(), [fitted_values(name) for name in NAMES]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fitted_values, NAMES * 2)), alone * 2)
    assert threadpool_info()[: len(limits)] == limits


def test_one_model_predicts_from_several_threads():
    X, y = blobs(LARGE, classes=3, columns=20)
    model, parts = SVC().fit(X, y), np.array_split(X, 8)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.concatenate(list(pool.map(model.decision_function, parts))), model.decision_function(X))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_after_a_fork_equals_the_parents():
    wanted = fitted_values("SVC")
    child = multiprocessing.get_context("fork").Process(target=lambda: assert_array_equal(fitted_values("SVC"), wanted))
    child.start()
    child.join(120)
    code = child.exitcode
    child.kill()
    assert code == 0


def test_an_install_with_nowhere_to_write(tmp_path):
    """A file stands in the place of every cache folder, which stops even root."""
    package, blocked = tmp_path / "widemargin", tmp_path / "blocked"
    shutil.copytree(Path(widemargin.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [blocked, *(source.with_name("__pycache__") for source in package.rglob("__init__.py"))]:
        path.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    program = "import widemargin as w; print(w.__file__, w.SVC().fit([[0], [1]], [3, 7]).predict([[0.9]]))"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | folders, capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == (f"{package / '__init__.py'} [7]", "")


def peak_megabytes(job):
    """Of NumPy's arrays, on a second call, so that compiling does not count."""
    job()
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["SVC", "NuSVR"])
def test_memory_stays_near_the_cache_size(name):
    X, y = data_for(name, 10_000)  # whose Gram matrix would take 760 MB
    assert peak_megabytes(lambda: make(name, cache_size=4).fit(X, y).predict(X)) < 20


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_rows_are_never_made_dense(kernel):
    X = sp.random_array((1500, 500_000), density=2e-5, rng=np.random.default_rng(0), format="csr")  # 5,700 MB dense
    assert peak_megabytes(lambda: SVC(kernel=kernel).fit(X, np.arange(1500) % 2).predict(X)) < 100


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("label", [int, "customer {}".format])
def test_an_id_as_the_target_is_refused_before_anything_large_is_made(label, name):
    X, ids = np.zeros((20_000, 2)), np.array([label(i) for i in range(20_000)])

    def refused():
        with pytest.raises(ValueError, match=r"20,000 classes.*an ID"):
            make(name).fit(X, ids)

    assert peak_megabytes(refused) < 20


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="columns; the limit"):
        SVC().fit(sp.csr_array(([1.0, 1.0], [0, 2**32], [0, 1, 2]), (2, 2**33)), [0, 1])
