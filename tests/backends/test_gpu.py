"""The GPU code, run on the CPU by array-api-strict, which refuses anything outside the standard or on another device.

The same tests run through PyTorch on the CPU if it is installed, and on a real GPU if there is one.
"""

import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels

from widemargin import SVC, training
from widemargin.backends.gpu import DeviceGram, devices
from widemargin.formulations import Formulation
from widemargin.kernels.gram import EXACT
from widemargin.kernels.kernel import BUILT_IN, Kernel

strict = pytest.importorskip("array_api_strict")

AMPLE, SCARCE = 1e8, 1e5  # bytes


def strict_device(free_bytes):
    def to_host(array):
        return np.from_dlpack(array.to_device(strict.Device("CPU_DEVICE")))

    return devices.Device(strict, strict.Device("device1"), lambda: free_bytes, to_host)


def real_device():
    try:
        return devices.open_device("cuda")
    except (ImportError, RuntimeError):
        return None


@pytest.fixture(params=["strict", "torch", "cuda"])
def plug_in(request, monkeypatch):
    """A function that makes "cuda" mean a device with that much free memory."""
    real = real_device() if request.param == "cuda" else None
    if (request.param == "torch" and not find_spec("torch")) or (request.param == "cuda" and not real):
        pytest.skip(f"no {request.param}")

    def plug(free_bytes=AMPLE):
        device = real or (devices.torch_device("cpu", float) if request.param == "torch" else strict_device(0))
        monkeypatch.setattr(devices, "open_device", lambda _: device._replace(free_bytes=lambda: free_bytes))

    return plug


def gram_of(X, kernel):
    return training.prepare(X, *np.ones((2, len(X))), kernel, Formulation("one_class"), device="cuda").gram


def test_every_formulation_reaches_the_cpu_optimum(plug_in, data, formulation, assert_same_optimum):
    plug_in()
    model, y = formulation
    assert_same_optimum(clone(model).set_params(device="cuda").fit(data.X, y), model.fit(data.X, y), data.X)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_offset_and_an_outlier(plug_in, data, kernel, assert_same_optimum):
    plug_in()
    X, y = data.X[:900] + 1e6, data.labels[:900]
    X[[7, 8]] += 1e7 if kernel == "rbf" else 0
    model = SVC(kernel=kernel, gamma=0.2)
    assert_same_optimum(clone(model).set_params(device="cuda").fit(X, y), model.fit(X, y), X)


@pytest.mark.parametrize("memory", [AMPLE, SCARCE])
@pytest.mark.parametrize("name", BUILT_IN)
def test_values_keep_within_their_stated_error(plug_in, data, name, memory, monkeypatch):
    plug_in(memory)
    X, rng, tiles, tile = (data.X[:800] - 4).astype(np.float32), np.random.default_rng(0), [], DeviceGram._tile
    monkeypatch.setattr(DeviceGram, "_tile", lambda *a: tiles.append(a[1].shape[0] * a[2].shape[0]) or tile(*a))
    gram = gram_of(X, Kernel(name, 0.1, 3, 0.5))
    assert (gram.cols.whole is None) == (memory == SCARCE)
    assert len(gram.precisions) == 2
    rows, cols, X = rng.integers(800, size=90), rng.integers(800, size=110), X.astype(np.float64)
    expected = pairwise_kernels(X[rows], X[cols], name, filter_params=True, gamma=0.1, degree=3, coef0=0.5)
    for precision in gram.precisions:
        errors = 20 * precision.error * np.outer(gram.sizes[rows], gram.sizes[cols])
        block = np.empty(expected.shape, precision.dtype)
        gram.block(rows, cols, block, precision)
        assert (abs(block - expected) <= errors).all()
        for weights in 1e60 * rng.random(len(cols)), sp.csr_array(rng.random((len(cols), 3))):
            assert (abs(gram.product(rows, cols, weights, precision) - expected @ weights) <= errors @ weights).all()
    assert 8 * max(tiles) <= memory / 10


def test_prediction_follows_the_device_parameter(plug_in, data, monkeypatch):
    plug_in()
    model, calls, product = SVC().fit(data.X, data.classes), [], DeviceGram.product
    monkeypatch.setattr(DeviceGram, "product", lambda *arguments: calls.append(1) or product(*arguments))
    labels, values = model.predict(data.X), model.decision_function(data.X)
    assert not calls
    model.set_params(device="cuda")
    np.testing.assert_allclose(model.decision_function(data.X), values, atol=1e-10)
    np.testing.assert_array_equal(model.predict(sp.csr_array(data.X)), labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(data.X), labels)
    assert len(calls) >= 3


def test_tf32_is_noticed_and_float64_used_instead(data, monkeypatch, assert_same_optimum):
    monkeypatch.setattr(devices, "open_device", lambda _: strict_device(AMPLE))
    array = type(strict.zeros(1))
    multiply = array.__matmul__

    def shortened(values):
        if values.dtype != strict.float32:
            return values
        bits = strict_device(0).to_host(values).view(np.uint32) & 0xFFFFE000
        return strict.asarray(bits.view(np.float32), device=values.device)

    monkeypatch.setattr(array, "__matmul__", lambda left, right: multiply(shortened(left), shortened(right)))
    assert gram_of(data.X, Kernel()).precisions == (EXACT,)
    assert_same_optimum(SVC(device="cuda").fit(data.X, data.labels), SVC().fit(data.X, data.labels), data.X)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_missing_gpu_is_an_error_and_never_a_fallback(data, kernel):
    X, y = data.X[:50], data.labels[:50]
    with pytest.raises((ImportError, RuntimeError), match=r"device='cuda:99'.*device='cpu'"):
        SVC(kernel=kernel, device="cuda:99").fit(X, y)
    with pytest.raises((ImportError, RuntimeError), match=r"device='cuda:99'.*device='cpu'"):
        SVC(kernel=kernel).fit(X, y).set_params(device="cuda:99").predict(X)


def test_a_missing_library_names_the_extra(data, monkeypatch):
    for library in "torch", "cupy":
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=r"\.\[gpu\]"):
        SVC(device="cuda").fit(data.X, data.labels)


def test_refusals_name_the_cause(data, monkeypatch):
    with pytest.raises(ValueError, match="device must be 'cpu', 'cuda'"):
        SVC(device="gpu").fit(data.X, data.labels)
    monkeypatch.setattr(devices, "open_device", lambda _: strict_device(AMPLE))
    with pytest.raises(ValueError, match="takes dense rows"):
        SVC(device="cuda").fit(sp.csr_array(data.X), data.labels)
    with pytest.raises(ValueError, match="only the built-in kernels"):
        SVC(device="cuda", kernel="precomputed").fit(data.X @ data.X.T, data.labels)
