"""LIBSVM's model file, as it stands on disk: a header of keys, the line `SV`, and one support vector a line."""

from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.files.libsvm_data import format_rows, iter_rows, open_text, parse_number, row_serials, stack_rows
from widemargin.files.opening import FilePath
from widemargin.runtime.atomic import replacing

# In the order of svm-train's -s and -t.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
CLASSIFIERS, REGRESSORS = SVM_TYPES[:2], SVM_TYPES[3:]
KERNEL_NAMES = dict(zip(KERNEL_TYPES, ("linear", "poly", "rbf", "sigmoid", "precomputed"), strict=True))
DENSITY_MARKS = 10

_KERNEL_KEYS = {"polynomial": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
_ARRAY_KEYS = ("rho", "label", "probA", "probB", "prob_density_marks", "nr_sv")
_WHOLE_KEYS = ("degree", "nr_class", "total_sv", "label", "nr_sv")
_NUMBER_KEYS = {"gamma", "coef0", *_WHOLE_KEYS, *_ARRAY_KEYS}


def _absent() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class ModelFile:
    """A model under the file's own names. An array that the file omits is empty.

    For the pair of classes (i, j), i < j in the order of `label`, f = sum(coefficient * K) - rho, and f > 0
    votes for i. Class i's vectors hold their coefficient in row j - 1 of `coefficients`, class j's in row i.
    """

    svm_type: str
    kernel_type: str
    vectors: csr_matrix  # column j holds index j; for a precomputed kernel, column 0 holds the training row's serial
    coefficients: np.ndarray
    rho: np.ndarray
    degree: int = 3
    gamma: float = 0.0
    coef0: float = 0.0
    label: np.ndarray = field(default_factory=_absent)
    nr_sv: np.ndarray = field(default_factory=_absent)
    probA: np.ndarray = field(default_factory=_absent)
    probB: np.ndarray = field(default_factory=_absent)
    prob_density_marks: np.ndarray = field(default_factory=_absent)

    @property
    def has_probabilities(self) -> bool:
        return bool(len(self.probA) or len(self.prob_density_marks))

    @property
    def serials(self) -> np.ndarray:
        """For a precomputed kernel, the training row of each vector, counted from 1."""
        return row_serials(self.vectors).astype(np.intp)


def fits_c_int(numbers: np.ndarray) -> np.ndarray:
    """Which numbers the format can hold as a label or a count."""
    return (numbers % 1 == 0) & (numbers >= -(2**31)) & (numbers < 2**31)


def write_model_file(model: ModelFile, path: FilePath) -> None:
    header = {key: [getattr(model, key)] for key in _KERNEL_KEYS.get(model.kernel_type, ())}
    header |= {"nr_class": [len(model.coefficients) + 1], "total_sv": [model.vectors.shape[0]]}
    header |= {key: getattr(model, key) for key in _ARRAY_KEYS if key == "rho" or len(getattr(model, key))}
    with replacing(path) as draft, open(draft, "w", encoding="ascii") as file:
        file.write(f"svm_type {model.svm_type}\nkernel_type {model.kernel_type}\n")
        for key, numbers in header.items():
            print(key, *(f"{number:.17g}" for number in numbers), file=file)
        file.write("SV\n")
        file.writelines(format_rows(model.vectors, model.coefficients.T))


def read_model_file(path: FilePath) -> ModelFile:
    with open_text(path) as file:
        names, numbers, lines = _read_header(file, path)
        _check_header(names, numbers, path)
        rows = int(numbers["nr_class"][0]) - 1
        chunks = list(iter_rows(file, path, max(rows, 1), lines + 1, final_newline=True))
    vectors, heads = stack_rows(chunks) if chunks else (csr_matrix((0, 1)), np.empty((0, rows)))
    if heads.shape != (total := numbers["total_sv"][0], rows):
        raise ValueError(f"{path} is cut short or damaged: it holds {len(heads)} of its {total} support vectors")
    header: dict[str, Any] = {key: numbers[key] for key in _ARRAY_KEYS if key in numbers}
    header |= {key: numbers[key][0].item() for key in _KERNEL_KEYS.get(names["kernel_type"], ())}
    model = ModelFile(names["svm_type"], names["kernel_type"], vectors, np.ascontiguousarray(heads.T), **header)
    if model.kernel_type == "precomputed" and (model.serials < 1).any():
        raise ValueError(f"{path} is damaged: each vector of a precomputed kernel must be 0:serial, counted from 1")
    return model


def _read_header(file: TextIO, path: FilePath) -> tuple[dict[str, str], dict[str, np.ndarray], int]:
    """Return the header's words, its numbers and its count of lines."""
    names: dict[str, str] = {}
    numbers: dict[str, np.ndarray] = {}
    choices = {"svm_type": SVM_TYPES, "kernel_type": KERNEL_TYPES}
    for line_number, line in enumerate(iter(file.readline, ""), 1):
        if line.isspace():
            continue
        key, *words = line.split()
        try:
            if key == "SV":
                return names, numbers, line_number
            if key in choices:
                names[key] = " ".join(words)
                if names[key] not in choices[key]:
                    raise ValueError(f"{key} must be one of {', '.join(choices[key])}")
            elif key in _NUMBER_KEYS:
                numbers[key] = np.array([parse_number(word) for word in words])
                if key in _WHOLE_KEYS:
                    if not fits_c_int(numbers[key]).all() or (key != "label" and (numbers[key] < 0).any()):
                        raise ValueError(f"{key} must hold whole numbers{'' if key == 'label' else ' of 0 or more'}")
                    numbers[key] = numbers[key].astype(np.int64)
            else:
                raise ValueError(f"unknown key {key[:40]!r}")
        except ValueError as error:
            raise ValueError(f"{path} is not a LIBSVM model file, or is damaged: line {line_number}: {error}") from None
    raise ValueError(f"{path} is not a LIBSVM model file, or is cut short: it has no line 'SV'")


def _check_header(names: dict[str, str], numbers: dict[str, np.ndarray], path: FilePath) -> None:
    def require(holds: bool, cause: str) -> None:
        if not holds:
            raise ValueError(f"{path} is a damaged LIBSVM model file: {cause}")

    def require_counts(**counts: int) -> None:
        for key, count in counts.items():
            require(key in numbers, f"{key} is missing")
            require(len(numbers[key]) == count, f"{key} has {len(numbers[key])} numbers, not {count}")

    require(len(names) == 2, "svm_type or kernel_type is missing")
    require_counts(nr_class=1, total_sv=1, **dict.fromkeys(_KERNEL_KEYS.get(names["kernel_type"], ()), 1))
    classes, classifier = int(numbers["nr_class"][0]), names["svm_type"] in CLASSIFIERS
    require(classes >= 1 if classifier else classes == 2, f"nr_class is {classes}")
    pairs = classes * (classes - 1) // 2
    counts = {"rho": pairs}
    if classifier:
        counts |= {"label": classes, "nr_sv": classes}
        if "probA" in numbers or "probB" in numbers:
            counts |= {"probA": pairs, "probB": pairs}
    else:
        key, count = ("probA", 1) if names["svm_type"] in REGRESSORS else ("prob_density_marks", DENSITY_MARKS)
        if key in numbers:
            counts[key] = count
    require_counts(**counts)
    for key in _ARRAY_KEYS:
        require(key in counts or key not in numbers, f"{key} does not belong in a {names['svm_type']} model")
    if classifier:
        require(len(set(numbers["label"])) == classes, "a label is repeated")
        require(numbers["nr_sv"].sum() == numbers["total_sv"][0], "nr_sv does not add up to total_sv")
