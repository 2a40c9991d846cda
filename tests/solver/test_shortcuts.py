"""Each shortcut for one kind of data is taken on such data, and still ends at the checked optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LARGE, MEDIUM, NAMES, data_for, fit_checked, make, values

from widemargin import SVC
from widemargin.kernels import islands, tiled
from widemargin.kernels.gram import EXACT
from widemargin.solver import coordinates, entry, merging, rescue, resident, rounds, small

estimators = pytest.mark.parametrize("name", NAMES)


def spy(monkeypatch, owner, name):
    """The list to which each later call's result is added."""
    original, results = getattr(owner, name), []

    def recording(*arguments, **keywords):
        results.append(original(*arguments, **keywords))
        return results[-1]

    monkeypatch.setattr(owner, name, recording)
    return results


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@estimators
def test_equal_rows_are_merged(name, store, monkeypatch):
    """Copies differ in their targets and weights, and some rows differ from others only in their last bit."""
    X, y = data_for(name, entry.MERGE_ROWS + 500)
    X, y, weights = X.round(), y.round(), np.random.default_rng(0).integers(1, 4, len(X))
    X[:20] *= 1 + 2.0**-52
    merges = spy(monkeypatch, merging.Merger, "shared")
    model = fit_checked(make(name, gamma=0.4, tol=1e-6, warm_start=True), store(X), y, weights)
    assert merges or store is sp.csr_array
    fit_checked(model.set_params(gamma=0.5), store(X), y, weights)
    monkeypatch.setattr(entry, "MERGE_ROWS", np.inf)
    unmerged = make(name, gamma=0.5, tol=1e-6).fit(X, y, sample_weight=weights)
    assert_allclose(values(model, X), values(unmerged, X), atol=1e-4)


@estimators
def test_several_local_blocks_at_once(name, monkeypatch):
    for constant, value in {"MOST_FREE": 200, "FREE_PER_BLOCK": 100}.items():
        monkeypatch.setattr(rounds, constant, value)
    blocks = spy(monkeypatch, rounds, "neighbourhoods")
    X, y = data_for(name, LARGE + 1500)
    settings = {"gamma": 12} | ({"nu": 0.2} if name == "OneClassSVM" else {})
    model = fit_checked(make(name, **settings, n_jobs=3), X, y)
    assert max(map(len, blocks)) > 1
    assert_array_equal(make(name, **settings, n_jobs=1).fit(X, y).dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("cache_size", [200, 0.5])
@estimators
def test_a_block_of_dear_values_is_kept_between_rounds(name, cache_size, monkeypatch):
    evictions = spy(monkeypatch, resident.Resident, "keep")
    rng, (X, y) = np.random.default_rng(0), data_for(name, LARGE, columns=8)
    fit_checked(make(name, cache_size=cache_size, gamma=0.002), X @ rng.normal(size=(8, 70)), y)
    assert evictions


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR"])
def test_a_narrow_block_widens_when_the_free_variables_need_it(name, monkeypatch):
    for constant, value in {"NARROW": 900, "NARROW_FREE": 5}.items():
        monkeypatch.setattr(resident, constant, value)
    monkeypatch.setattr(small, "MOST_VARIABLES", 0)
    widenings = spy(monkeypatch, resident.Resident, "_widen")
    fit_checked(make(name, gamma=0.03), *data_for(name, LARGE, columns=70))
    assert widenings


@estimators
def test_the_roughest_arithmetic_still_meets_a_tight_tol(name):
    fit_checked(make(name, tol=1e-8), *data_for(name, MEDIUM, columns=49))


@pytest.mark.parametrize("store", [sp.csr_array, sp.csr_array.toarray], ids=["sparse", "dense"])
@estimators
def test_wide_linear_problems(name, store, monkeypatch):
    descents, rng = spy(monkeypatch, coordinates, "descend"), np.random.default_rng(0)
    X = sp.random_array((LARGE, 400), density=0.02 if store is sp.csr_array else 0.4, rng=rng, format="csr")
    X = X / np.sqrt(X.nnz / LARGE)
    signal = X @ rng.normal(size=400) + 0.1 * rng.normal(size=LARGE)
    y = signal if "SVR" in name else signal > np.quantile(signal, 0.6)
    fit_checked(make(name, kernel="linear"), store(X), y, rng.uniform(0.5, 2, LARGE))
    assert descents or name not in ("SVC", "SVR")


@pytest.mark.parametrize(("tol", "finest"), [(1e-5, islands.WITHIN_ISLANDS), (1e-9, EXACT)], ids=["loose", "tight"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
def test_values_between_islands_are_skipped_where_tol_allows(store, tol, finest, monkeypatch):
    monkeypatch.setattr(islands, "LEAST_ROWS", 1000)
    X, y = data_for("SVC", LARGE)
    X = np.column_stack([X / 10, np.eye(6)[np.random.default_rng(0).integers(6, size=LARGE)]])
    found, searches = spy(monkeypatch, tiled, "find_islands"), spy(monkeypatch, entry, "Search")
    fit_checked(SVC(gamma=30, tol=tol), store(X), y)
    assert len(np.unique(found[0])) == 6
    assert searches[0].output_precision is finest


def test_a_strait_that_one_row_bridges_makes_no_islands():
    X = np.eye(2)[np.arange(islands.LEAST_ROWS) % 3 % 2, :1].repeat(3, axis=1)
    X[:, 1], X[:, 2] = np.roll(X[:, 0], 1), np.roll(X[:, 0], 2)
    assert islands.find_islands(X, gamma=30) is not None
    X[1] = 0.5  # not in the sample
    assert islands.find_islands(X, gamma=30) is None


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_a_stiff_problem_of_low_rank_is_rescued(name, monkeypatch):
    X, y = data_for(name, 2 * LARGE)
    starts = spy(monkeypatch, rescue.Rescue, "attempt")
    fit_checked(make(name, kernel="linear"), X * [30, 300, 1e4], y)
    assert any(start is not None for start in starts)
