"""The benchmark problems: real data, prepared and parameterised as in the SVM literature."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import minmax_scale, scale

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist

Data = tuple[Any, np.ndarray]
Step = Callable[[Any], Any]
Loader = Callable[[Path], Data]  # from the data folder


@dataclass(frozen=True)
class Workload:
    group: str
    load: Loader
    estimator: str
    params: dict[str, Any] = field(default_factory=dict)
    stock: bool = False  # plain scikit-learn may be the fastest peer here


def read(name: str, folder: Path) -> Data:
    if name == "fashion":
        X = np.frombuffer(gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
        y = np.frombuffer(gzip.decompress((FASHION / "train-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
        return X.reshape(-1, 784), y
    z = np.load(folder / f"{name}.npz")
    if "indptr" in z:
        return sp.csr_matrix((z["data"], z["indices"], z["indptr"]), tuple(z["shape"])), z["y"]
    return z["X"], z["y"]


def table(
    name: str,
    x: Step = lambda X: X,
    y: Step = lambda y: y,
    rows: int | None = None,
    only: tuple[int, ...] = (),
) -> Loader:
    """A loader: keep the classes in `only`, draw `rows` at random, apply `x` and `y`."""

    def load(folder: Path) -> Data:
        X, target = read(name, folder)
        keep = np.flatnonzero(np.isin(target, only)) if only else np.arange(len(target))
        keep = np.random.default_rng(0).permutation(keep)[:rows]
        return x(X[keep].astype(np.float64)), y(target[keep])

    return load


def dense(X: Any) -> np.ndarray:
    return X.toarray()


def signed(X: np.ndarray) -> np.ndarray:
    return minmax_scale(X, (-1, 1))


def pixels(X: np.ndarray) -> np.ndarray:
    return X / 255


def tfidf(X: Any) -> Any:
    return TfidfTransformer().fit_transform(X)


def standard(y: np.ndarray) -> np.ndarray:
    return scale(y.astype(np.float64))


def first_half(y: np.ndarray) -> np.ndarray:
    classes, codes = np.unique(y, return_inverse=True)
    return codes < len(classes) / 2


def bundled(loader: Callable[..., Data]) -> Loader:
    def load(folder: Path) -> Data:
        X, y = loader(return_X_y=True)
        return scale(X), y

    return load


def covtype(rows: int | None) -> Loader:
    return table("covtype", minmax_scale, lambda y: y == 2, rows)


def covtype_dense(rows: int) -> Loader:
    """Without the one-hot columns, which split the problem into groups that do not interact."""
    return table("covtype", lambda X: scale(X[:, :10]), lambda y: y == 2, rows)


W = Workload
WORKLOADS = {
    "a9a": W("binary", table("a9a", dense), "SVC", dict(C=1, gamma=0.05)),
    "a9a-C32": W("binary", table("a9a", dense), "SVC", dict(C=32, gamma=2**-7)),
    "w8a": W("binary", table("w8a", dense), "SVC", dict(C=8, gamma=0.05)),
    "ijcnn1": W("binary", table("ijcnn1"), "SVC", dict(C=32, gamma=2)),
    "cod-rna": W("binary", table("cod_rna", signed), "SVC", dict(C=8, gamma=1)),
    "magic": W("binary", table("magic", scale), "SVC", dict(C=10, gamma=0.1)),
    "letter-2": W("binary", table("letter", signed, first_half), "SVC", dict(C=16, gamma=2)),
    "shirts": W("binary", table("fashion", pixels, only=(0, 6)), "SVC", dict(C=10, gamma=0.012)),
    "fashion-2": W("binary", table("fashion", pixels, lambda y: y % 2, 30_000), "SVC", dict(C=10, gamma=0.01)),
    "covtype-30k": W("binary", covtype(30_000), "SVC", dict(C=32, gamma=32)),
    "covtype-dense": W("binary", covtype_dense(30_000), "SVC", dict(C=10, gamma=1)),
    "letter": W("multiclass", table("letter", signed), "SVC", dict(C=16, gamma=4), stock=True),
    "usps": W("multiclass", table("usps"), "SVC", dict(C=10, gamma=2**-7)),
    "fashion-20k": W("multiclass", table("fashion", pixels, rows=20_000), "SVC", dict(C=10, gamma=0.01)),
    "california": W("family", table("california_housing", scale, standard), "SVR", dict(C=10, gamma=0.25)),
    "kin8nm": W("family", table("kin8nm", scale, standard), "SVR", dict(C=10, gamma=0.125)),
    "cpusmall-nu": W("family", table("cpusmall", scale, standard), "NuSVR", dict(C=10, gamma=0.1)),
    "magic-nu": W("family", table("magic", scale), "NuSVC", dict(nu=0.35, gamma=0.1)),
    "ijcnn1-one": W("family", table("ijcnn1", rows=30_000), "OneClassSVM", dict(nu=0.1, gamma=1)),
    "usps-poly": W("family", table("usps"), "SVC", dict(C=10, kernel="poly", gamma=2**-7, coef0=1)),
    "w8a-csr": W("sparse", table("w8a"), "SVC", dict(C=8, gamma=0.05)),
    "news20-2": W("sparse", table("news20", tfidf, first_half), "SVC", dict(C=4, gamma=0.5)),
    "a9a-linear": W("linear", table("a9a", dense), "SVC", dict(C=1, kernel="linear")),
    "cod-rna-linear": W("linear", table("cod_rna", scale), "SVC", dict(C=1, kernel="linear")),
    "news20-linear": W("linear", table("news20", tfidf, first_half), "SVC", dict(C=1, kernel="linear")),
    "iris": W("small", bundled(datasets.load_iris), "SVC", stock=True),
    "cancer": W("small", bundled(datasets.load_breast_cancer), "SVC", stock=True),
    "digits": W("small", bundled(datasets.load_digits), "SVC", stock=True),
    "covtype-100k": W("large", covtype(100_000), "SVC", dict(C=32, gamma=32)),
    "covtype-dense-200k": W("large", covtype_dense(200_000), "SVC", dict(C=10, gamma=1)),
    "skin": W("large", table("skin", scale), "SVC", dict(C=10, gamma=1)),
    "fashion-60k": W("large", table("fashion", pixels), "SVC", dict(C=10, gamma=0.01)),
    "covtype-581k": W("huge", covtype(None), "SVC", dict(C=32, gamma=32)),  # run it --alone
    # Held out: no choice in the solver may be made by timing these.
    "pendigits": W("untuned", table("pendigits", scale), "SVC", dict(C=10, gamma=0.05), stock=True),
    "phishing": W("untuned", table("phishing"), "SVC", dict(C=10, gamma=0.1), stock=True),
    "abalone": W("untuned", table("abalone", scale, standard), "SVR", dict(C=10, gamma=0.125), stock=True),
    "sms-spam": W("untuned", table("sms_spam", tfidf), "SVC", dict(C=10, gamma=1), stock=True),
    "mammography": W("untuned", table("mammography"), "SVC", dict(C=10, gamma=0.2), stock=True),
    "ijcnn1-C1": W("untuned", table("ijcnn1"), "SVC", dict(C=1, gamma=0.25)),
    "magic-C100": W("untuned", table("magic", scale), "SVC", dict(C=100, gamma=0.5)),
}


def chosen(names: list[str]) -> dict[str, Workload]:
    """The workloads with these names, or in these groups."""
    if unknown := set(names) - {*WORKLOADS, *(work.group for work in WORKLOADS.values())}:
        raise SystemExit(f"no such workload or group: {', '.join(sorted(unknown))}")
    return {name: work for name, work in WORKLOADS.items() if name in names or work.group in names}
