"""Between a `Model`, laid out as in scikit-learn, and a `ModelFile`.

They differ in one sign: a lone classifier is positive for its second class in a `Model`, and for its first in a file.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.files.libsvm_data import spread_columns
from widemargin.files.libsvm_model_file import KERNEL_NAMES, ModelFile
from widemargin.kernels.kernel import Kernel
from widemargin.model import Model


def sign_for(labels: np.ndarray) -> int:
    """What turns a `Model`'s decision values into a file's, and back."""
    return -1 if len(labels) == 2 else 1


def to_file(model: Model, svm_type: str, labels: np.ndarray, indices: np.ndarray) -> ModelFile:
    """`indices` holds the feature index of each column or, for a precomputed kernel, the serial of each row."""
    kernel, sign = model.kernel, sign_for(labels)
    if kernel.function == "precomputed":
        vectors = csr_matrix(indices[model.support, None].astype(float))
    else:
        vectors = spread_columns(csr_matrix(model.vectors, copy=True), indices)
        vectors.eliminate_zeros()
    return ModelFile(
        svm_type,
        next(kernel_type for kernel_type, name in KERNEL_NAMES.items() if name == kernel.function),
        vectors,
        sign * model.table + 0.0,  # the sum turns -0 into 0
        0.0 - sign * model.intercepts,
        kernel.degree,
        kernel.gamma,
        kernel.coef0,
        labels,
        model.counts if len(labels) else np.empty(0),
    )


def from_file(file: ModelFile, vectors: Any, support: np.ndarray) -> Model:
    """The file's machines, on its vectors as the caller has arranged their columns."""
    kernel = Kernel(KERNEL_NAMES[file.kernel_type], file.gamma, file.degree, file.coef0)
    counts, sign = file.nr_sv if len(file.label) else np.array([len(support)]), sign_for(file.label)
    return Model(kernel, vectors, support, counts, sign * file.coefficients, -sign * file.rho)


def with_sorted_labels(file: ModelFile) -> ModelFile:
    """The same machines with the classes in ascending order. A pair that turns round changes sign."""
    classes, order = len(file.label), file.label.argsort()
    if not classes:
        return file
    rank = order.argsort()
    own = np.arange(classes).repeat(file.nr_sv)
    rows = np.arange(classes - 1)[:, None]
    other = rows + (rows >= own)
    coefficients = np.empty_like(file.coefficients)
    turns = np.where((own < other) == (rank[own] < rank[other]), 1, -1)
    coefficients[rank[other] - (rank[other] > rank[own]), np.arange(len(own))] = turns * file.coefficients
    by_class = rank[own].argsort(kind="stable")

    first, second = np.triu_indices(classes, 1)
    machine_of = np.zeros((classes, classes), int)
    machine_of[first, second] = machine_of[second, first] = np.arange(len(first))
    machines, signs = machine_of[order[first], order[second]], np.sign(order[second] - order[first])
    if file.has_probabilities:  # 1 - 1 / (1 + exp(A f + B)) = 1 / (1 + exp(A (-f) - B))
        file = replace(file, probA=file.probA[machines], probB=signs * file.probB[machines])
    return replace(
        file,
        vectors=file.vectors[by_class],
        coefficients=coefficients[:, by_class],
        rho=signs * file.rho[machines],
        label=file.label[order],
        nr_sv=file.nr_sv[order],
    )
