"""From examples and svm-train's options to a model file."""

import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.cli.libsvm.command import warn
from widemargin.cli.libsvm.examples import Examples, kernel_columns
from widemargin.cli.libsvm.options import Options
from widemargin.files.libsvm_data import keep_columns, row_serials
from widemargin.files.libsvm_layout import to_file
from widemargin.files.libsvm_model_file import KERNEL_NAMES, ModelFile
from widemargin.formulations import Formulation, Machine
from widemargin.kernels.kernel import Kernel
from widemargin.kernels.storage import dense_if_full
from widemargin.probability import sigmoids_of, train_with_sigmoids
from widemargin.runtime.threads import thread_count
from widemargin.solver import Settings, Status
from widemargin.training import TrainingSet, prepare, train


class Fitted(NamedTuple):
    file: ModelFile
    report: list[str]  # the lines that svm-train prints


def fit(examples: Examples, options: Options) -> Fitted:
    labels, targets, weights = np.empty(0), examples.y, np.ones(len(examples.y))
    if options.is_classifier:
        labels, targets = ordered_classes(examples.y)
        if len(labels) == 1:
            return Fitted(_constant_model(labels, options), ["Total nSV = 0"])
        weights = np.array([options.weight_of(label) for label in labels], float)[targets]
    X, indices = solver_input(examples.X, options)
    kernel = Kernel(KERNEL_NAMES[options.kernel_type], options.gamma, options.degree, options.coef0)
    formulation = Formulation(options.svm_type, options.cost, options.nu, options.tube)  # type: ignore[arg-type]
    data = prepare(X, targets, weights, kernel, formulation, thread_count())
    settings = Settings(options.tolerance, options.memory * 2**20)
    calibrated = options.probability and options.is_classifier
    verbose = not options.quiet and sys.stderr.isatty()
    trained = (train_with_sigmoids if calibrated else train)(data, formulation, settings, verbose=verbose)
    if any(machine.status is not Status.OPTIMAL for machine in trained.machines):
        warn("rounding errors exceed -e, so the optimum is not confirmed. Scale the data, lower -c or raise -e")

    file, report = to_file(trained.model, options.svm_type, labels, indices), []
    for task, machine, rho in zip(data.tasks(), trained.machines, file.rho, strict=True):
        report += _describe(machine, rho, task().weights, data, options)
    if options.is_classifier:
        report.append(f"Total nSV = {len(trained.model.support)}")
    if calibrated:
        A, B = sigmoids_of(trained)
        file = replace(file, probA=A, probB=B)
    return Fitted(file, report)


def solver_input(X: csr_matrix, options: Options) -> tuple[Any, np.ndarray]:
    """The features in use and their indices or, for a precomputed kernel, its matrix and the rows' serials."""
    if options.kernel_type == "precomputed":
        serials = row_serials(X).astype(np.intp)
        return kernel_columns(X, serials), serials
    indices = np.unique(X.indices) if X.nnz else np.array([1])
    return dense_if_full(keep_columns(X, indices)), indices


def ordered_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels in LIBSVM's order, that of first appearance but +1 before -1, and each row's place among them."""
    labels, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else firsts.argsort()
    return labels[order].astype(np.int64), order.argsort()[codes]


def _constant_model(labels: np.ndarray, options: Options) -> ModelFile:
    nothing = csr_matrix((0, 1)), np.empty((0, 0)), np.empty(0)
    kernel = options.degree, options.gamma, options.coef0
    return ModelFile(options.svm_type, options.kernel_type, *nothing, *kernel, labels, np.zeros(1, int))


def _describe(machine: Machine, rho: float, weights: np.ndarray, data: TrainingSet, options: Options) -> list[str]:
    """LIBSVM's lines on one machine, whose rows have these weights."""
    cost = options.cost if options.uses_cost else 1 / machine.scale
    sizes = np.abs(machine.coefficients)
    lines = [f"optimization finished, #iter = {machine.iterations}"]
    if options.svm_type == "nu_svc":
        lines.append(f"C = {cost:f}")
    elif options.svm_type == "nu_svr":
        lines.append(f"epsilon = {machine.tube:f}")
    elif options.uses_cost and weights.min() == weights.max():
        lines.append(f"nu = {sizes.sum() / cost / weights.sum():f}")
    bounded = np.count_nonzero(sizes >= cost * data.weights[machine.rows] * (1 - 1e-12))
    return [
        *lines,
        f"obj = {machine.objective:f}, rho = {rho:f}",
        f"nSV = {len(sizes)}, nBSV = {bounded}",
    ]
