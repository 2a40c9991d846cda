"""Fits on a real cluster: a scheduler and two worker processes, on loopback."""

import gc
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from widemargin import SVC, SVCCV, SVR, SVRCV, NotSeparableError, OneClassSVM, training
from widemargin.backends import cluster
from widemargin.backends.cluster import jobs
from widemargin.formulations import Formulation
from widemargin.kernels.kernel import Kernel

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")


@pytest.fixture(scope="module")
def running():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as workers, distributed.Client(workers) as client:
        yield client


@pytest.fixture(autouse=True)
def client(running):
    running.wait_for_workers(2)
    return running


@pytest.fixture
def too_large_to_copy(monkeypatch):
    monkeypatch.setattr(jobs, "COPY_SHARE", 0)


def chunked(values):
    """Chunks that line up with neither the shards nor the columns."""
    return da.from_array(values, chunks=(700, 4)[: values.ndim])


def kill_a_worker(client, address):
    os.kill(client.run(os.getpid, workers=[address])[address], getattr(signal, "SIGKILL", signal.SIGTERM))


def at_third_product(monkeypatch, action):
    """Call `action(gram)` once in the middle of each fit."""
    product, calls = cluster.ClusterGram.product, Counter()

    def counted(gram, *arguments):
        calls[gram.team] += 1
        if calls[gram.team] == 3:
            action(gram)
        return product(gram, *arguments)

    monkeypatch.setattr(cluster.ClusterGram, "product", counted)


def test_every_formulation_reaches_the_local_optimum(data, formulation, assert_same_optimum):
    model, y = formulation
    local = clone(model).fit(data.X, y)
    model.fit(chunked(data.X), chunked(y))
    assert_same_optimum(model, local, data.X)
    np.testing.assert_array_equal(model.support_vectors_, data.X[model.support_])
    np.testing.assert_allclose(model.predict(chunked(data.X)), model.predict(data.X), atol=1e-12)


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "rbf"])
@pytest.mark.parametrize("storage", ["float32", "sparse"])
def test_kernels_and_storage(data, kernel, storage, assert_same_optimum):
    X = data.X - 5
    X = X.astype(np.float32) if storage == "float32" else sp.csr_matrix(np.where(X > -0.3, X, 0))
    model = SVC(kernel=kernel, coef0=1).fit(da.from_array(X, chunks=(700, -1), asarray=False), data.labels)
    assert_same_optimum(model, clone(model).fit(X, data.labels), X)
    assert sp.issparse(model.support_vectors_) == (storage == "sparse")


@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_blocks_and_products_match_the_local_ones_in_any_order(data, kernel):
    arguments = data.labels, np.ones(len(data.X)), Kernel(kernel, 0.01), Formulation("one_class")
    local, spread = (training.prepare(X, *arguments).gram for X in (data.X, cluster.spread(chunked(data.X))))
    rng = np.random.default_rng(1)
    picks = [np.arange(900, 1400), np.arange(0, 2001, 3), np.array([2000, 0]), rng.integers(2001, size=300)]
    for rows in picks:
        for cols in picks:
            ours, theirs = np.empty((2, len(rows), len(cols)))
            spread.block(rows, cols, ours)
            local.block(rows, cols, theirs)
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)
            for weights in rng.random(len(cols)), sp.csr_array(rng.random((len(cols), 3))):
                np.testing.assert_allclose(spread.product(rows, cols, weights), local.product(rows, cols, weights))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_offset_changes_nothing(data, kernel, assert_same_optimum):
    X = data.X + 1e6
    model = SVC(kernel=kernel).fit(chunked(X), data.labels)
    assert_same_optimum(model, clone(model).fit(X, data.labels), X)


def test_an_outlier_in_one_shard_sets_the_arithmetic_of_all(data, assert_same_optimum):
    X = data.X.copy()
    X[[1501, 1502]] += 1e8
    model = SVC(gamma=0.2).fit(chunked(X), data.labels)
    assert_same_optimum(model, clone(model).fit(X, data.labels), X)


def test_weights_may_leave_out_a_whole_shard(data, assert_same_optimum):
    weights = np.where(np.arange(len(data.X)) < 1100, 0, 1 + data.classes)
    model = SVR().fit(chunked(data.X), data.numbers, chunked(weights))
    local = SVR().fit(data.X, data.numbers, weights)
    assert_same_optimum(model, local, data.X)
    assert model._gamma == pytest.approx(local._gamma, rel=1e-12)
    assert model.support_.min() >= 1100


def test_a_data_frame_with_partitions_of_unknown_length(data, assert_same_optimum):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(data.X, columns=list("abcdef")).assign(kind=np.where(data.labels, "yes", "no"))
    lazy, frame = dd.from_pandas(frame, npartitions=5).loc[lambda rows: rows.a > 4], frame[frame.a > 4]
    model = SVC().fit(lazy.drop(columns="kind"), lazy.kind)
    assert_same_optimum(model, SVC().fit(frame.drop(columns="kind"), frame.kind), frame.drop(columns="kind"))
    assert (model.predict(lazy.drop(columns="kind")) == model.predict(frame.drop(columns="kind"))).all()
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[list("fedcba")])


def test_fewer_rows_than_workers_and_empty_chunks():
    X = da.from_array(np.array([[1.0, 2.0]]), chunks=((0, 1, 0), (2,)))
    assert OneClassSVM().fit(X).predict(X).tolist() == [1]


@pytest.mark.parametrize("target", ["labels", "classes"])
def test_probabilities(data, target):
    model = SVC(probability=True, verbose=True, max_time=600).fit(chunked(data.X), getattr(data, target))
    local = SVC(probability=True).fit(data.X, getattr(data, target))
    np.testing.assert_allclose(model.predict_proba(chunked(data.X)), local.predict_proba(data.X), atol=0.05)


def test_jobs_run_on_both_workers(client, data):
    arguments = data.labels, np.ones(len(data.X)), Kernel(), Formulation("one_class")
    gram = training.prepare(cluster.spread(chunked(data.X)), *arguments).gram
    processes = training.side_by_side([lambda _: os.getpid()] * 8, gram, 100, 1e8)
    assert set(processes) == set(client.run(os.getpid).values())


def test_class_pairs_share_the_workers_when_none_can_hold_all_rows(data, too_large_to_copy, assert_same_optimum):
    model = SVC().fit(chunked(data.X), data.classes)
    assert_same_optimum(model, SVC().fit(data.X, data.classes), data.X)


@pytest.mark.parametrize("copied", [True, False])
@pytest.mark.parametrize("kind", [SVCCV, SVRCV])
def test_a_search_scores_as_it_does_locally(data, kind, copied, request):
    if not copied:
        request.getfixturevalue("too_large_to_copy")
    X, y = data.X[:900], (data.labels if kind is SVCCV else data.numbers)[:900]
    search = kind(Cs=[0.1, 3], gammas=[0.01, 1], cv=2, verbose=True, **({"epsilons": [0.1]} if kind is SVRCV else {}))
    ours, theirs = (clone(search).fit(rows, y).cv_results_["mean_test_score"] for rows in (chunked(X), X))
    assert np.ptp(theirs) > 0.05
    np.testing.assert_allclose(ours, theirs, atol=0.003)


def test_joblib_sends_a_grid_search_to_the_workers(data):
    search = GridSearchCV(SVC(), {"C": [1, 2]}, scoring=lambda *_: os.getpid(), cv=2, n_jobs=-1, refit=False)
    with joblib.parallel_config(backend="dask"):
        search.fit(data.X[:200], data.labels[:200])
    assert os.getpid() not in search.cv_results_["split0_test_score"]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_driver_never_gathers_X(classes):
    rows, columns = 60_000, 300
    y = np.arange(rows) % classes
    noise = da.random.default_rng(0).normal(size=(rows, columns), chunks=(15_000, -1))
    X = noise + da.from_array(3.0 * y, chunks=15_000)[:, None]
    SVC().fit(X[:3000], y[:3000]).predict(X[:3000])  # so that loading compiled code is not counted
    tracemalloc.start()
    try:
        model = SVC(cache_size=8).fit(X, y)
        accuracy, peak = model.score(X, y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert accuracy == 1
    assert peak < X.nbytes / 3


def test_a_flat_block_leaves_its_columns_on_the_workers(data):
    arguments = data.labels, np.ones(len(data.X)), Kernel(), Formulation("one_class")
    gram, everything = training.prepare(cluster.spread(chunked(data.X)), *arguments).gram, np.arange(len(data.X))
    gram.block(everything[:200], everything, np.empty((200, len(everything))))
    assert gram.held.lacks(everything) >= len(everything) - 200


def test_workers_keep_nothing_after_a_fit(client, data):
    SVC().fit(chunked(data.X + 0.5), data.classes)
    gc.collect()
    for _ in range(200):
        if not any(client.has_what().values()):
            break
        client.run(gc.collect)
    assert not any(client.has_what().values())


def test_calls_can_go_through_the_scheduler(client, data, monkeypatch, assert_same_optimum):
    monkeypatch.setattr(client, "direct_to_workers", False)
    monkeypatch.setattr(client, "rpc", None)
    assert_same_optimum(SVC().fit(chunked(data.X), data.labels), SVC().fit(data.X, data.labels), data.X)


def test_a_checkpoint_moves_between_the_cluster_and_one_machine(data, tmp_path):
    model = SVC(checkpoint=tmp_path / "fit.npz").fit(chunked(data.X), data.classes)
    assert clone(model).fit(data.X, data.classes).n_iter_.sum() < 0.05 * model.n_iter_.sum()
    assert clone(model).fit(chunked(data.X), data.classes).n_iter_.sum() < 0.05 * model.n_iter_.sum()


def test_a_time_limit_reaches_the_workers(data):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        SVC(max_time=1e-6).fit(chunked(data.X), data.classes)


def test_refusals_name_the_cause(data):
    X, spoilt = chunked(data.X), data.X.copy()
    spoilt[1777, 2] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        SVC().fit(chunked(spoilt), data.labels)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        SVC().fit(X, data.labels[1:])
    with pytest.raises(ValueError, match="only the built-in kernels"):
        SVC(kernel="precomputed").fit(X, data.labels)
    with pytest.raises(ValueError, match="not on both"):
        SVC(device="cuda").fit(X, data.labels)
    with pytest.raises(NotSeparableError) as caught:
        SVC(kernel="linear", C=np.inf).fit(X, data.classes)
    assert len(set(data.classes[caught.value.rows])) == 2
    model = SVC().fit(data.X, data.labels)
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict(chunked(spoilt))
    with pytest.raises(ValueError, match="has 5 features"):
        model.predict(X[:, :5])


def test_dask_is_not_imported_unless_used():
    code = "import sys, widemargin; widemargin.SVC; assert not {'dask', 'distributed', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


# The tests that kill workers come last, since a new worker takes seconds to load its libraries.


def test_every_formulation_survives_a_killed_worker(
    client, data, formulations, too_large_to_copy, monkeypatch, assert_same_optimum
):
    victim = max(client.nthreads())
    midway = threading.Barrier(len(formulations), lambda: kill_a_worker(client, victim), timeout=120)
    at_third_product(monkeypatch, lambda gram: victim in gram.team.addresses and midway.wait())
    with ThreadPoolExecutor(len(formulations)) as pool:
        models = list(pool.map(lambda each: clone(each[0]).fit(chunked(data.X), each[1]), formulations))
    assert victim not in client.nthreads()
    for model, (local, y) in zip(models, formulations, strict=True):
        assert_same_optimum(model, local.fit(data.X, y), data.X)


def test_class_pairs_on_workers_survive_the_death_of_one(client, data, monkeypatch, assert_same_optimum):
    on_workers, victim = cluster.on_workers, min(client.nthreads())

    def fatal(jobs, gram, done):
        pending = [victim]
        return on_workers(jobs, gram, lambda *_: pending and kill_a_worker(client, pending.pop()))

    monkeypatch.setattr(cluster, "on_workers", fatal)
    y = data.classes + 4 * (data.X[:, 2] > 5)
    assert_same_optimum(SVC().fit(chunked(data.X), y), SVC().fit(data.X, y), data.X)
    assert victim not in client.nthreads()


def test_rows_that_come_back_different_are_refused(client, data, monkeypatch):
    X = chunked(data.X).map_blocks(lambda chunk: chunk + np.random.default_rng().normal(size=chunk.shape))
    at_third_product(monkeypatch, lambda gram: kill_a_worker(client, gram.team.addresses[0]))
    with pytest.raises(ValueError, match="came out differently"):
        SVC().fit(X, data.labels)
