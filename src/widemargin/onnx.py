"""Importing this module teaches skl2onnx to convert widemargin's estimators, alone or in a pipeline.

The graph has the inputs and outputs that skl2onnx gives scikit-learn's SVMs, but it is made of ordinary operators in
float64. ONNX's own SVM operators work in float32, which a large C turns into wrong classes, and they vote even where
`predict` follows the probabilities.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.model import Model
from widemargin.probability.coupling import COUPLING_TOL, LEAST_CHANCE, LEAST_SWEEPS
from widemargin.tuning import SVCCV, SVRCV

try:
    from onnx import TensorProto, helper, numpy_helper
    from skl2onnx import update_registered_converter
    from skl2onnx._parse import _parse_sklearn_classifier
    from skl2onnx.common.data_types import DoubleTensorType, Int64TensorType, StringTensorType
except ImportError as error:
    raise ImportError("ONNX export needs skl2onnx: in a clone of widemargin, pip install '.[onnx]'") from error

LEAST_OPSET = 13
MOST_BYTES = 2**31  # of one protocol buffer
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


class _Graph:
    """`graph.Add(a, b)` adds a node and returns the name of its output. Inputs that are not names become constants."""

    def __init__(self, scope: Any) -> None:
        self.scope = scope
        self.nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []

    def name(self) -> str:
        return str(self.scope.get_unique_variable_name("svm"))

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def add(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            sources = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            results = [self.name() for _ in range(outputs)]
            self.nodes.append((kind, sources, results, attributes))
            return results if outputs > 1 else results[0]

        return add

    def constant(self, value: Any) -> str:
        return str(self.Constant(value=numpy_helper.from_array(np.asarray(value))))

    def real(self, values: str) -> str:
        return str(self.Cast(values, to=TensorProto.DOUBLE))

    def total(self, values: str, axis: int, keep: bool = True) -> str:
        return str(self.ReduceSum(values, [axis], keepdims=int(keep)))

    def largest(self, values: str) -> str:
        """Of each row, as a column."""
        return str(self.GatherElements(values, self.ArgMax(values, axis=1), axis=1))

    def as_body(self, inputs: dict[str, int], outputs: dict[str, int]) -> Any:
        """As the body of a loop, given the type of each input and output."""
        nodes = [helper.make_node(kind, sources, results, **named) for kind, sources, results, named in self.nodes]
        ends = [
            [
                helper.make_tensor_value_info(name, kind, None if kind == TensorProto.DOUBLE else [])
                for name, kind in end
            ]
            for end in (inputs.items(), outputs.items())
        ]
        return helper.make_graph(nodes, self.name(), ends[0], ends[1])

    def add_to(self, container: Any, outputs: dict[str, str]) -> None:
        for kind, sources, results, attributes in self.nodes:
            container.add_node(kind, sources, results, name=self.scope.get_unique_operator_name(kind), **attributes)
        for output, source in outputs.items():
            container.add_node("Identity", [source], [output], name=self.scope.get_unique_operator_name("Identity"))


def _kernel_values(g: _Graph, model: Model, X: str, part: slice) -> str:
    """Between the rows and a run of the support vectors."""
    kernel, gamma = model.kernel, float(model.kernel.gamma)
    if kernel.function == "precomputed":
        return g.Gather(X, model.support[part].astype(np.int64), axis=1)
    vectors = model.vectors[part].toarray() if sp.issparse(model.vectors) else model.vectors[part]
    if kernel.function == "laplacian":
        return g.Exp(g.Mul(_city_distances(g, X, vectors), -gamma))
    if kernel.function == "rbf":
        centre = vectors.mean(axis=0)  # so that large offsets do not cancel in the squared distances
        X, vectors = g.Sub(X, centre), vectors - centre
        norms = g.Add(g.Mul(g.total(g.Mul(X, X), 1), gamma), gamma * (vectors**2).sum(axis=1))
        return g.Exp(g.Sub(g.MatMul(X, 2 * gamma * vectors.T), norms))
    inner = g.Add(g.MatMul(X, gamma * vectors.T), float(kernel.coef0))
    return g.Pow(inner, float(kernel.degree)) if kernel.function == "poly" else g.Tanh(inner)


def _city_distances(g: _Graph, X: str, vectors: np.ndarray) -> str:
    """Summed one column at a time, so that no rows x vectors x columns array is held."""
    body, real = _Graph(g.scope), TensorProto.DOUBLE
    so_far, x, z = body.name(), body.name(), body.name()
    more = body.Add(so_far, body.Abs(body.Sub(body.Unsqueeze(x, [1]), z)))
    zeros = g.Mul(g.Gather(X, [0], axis=1), np.zeros(len(vectors)))
    step = body.as_body(dict.fromkeys([so_far, x, z], real), {more: real})
    return g.Scan(zeros, g.Transpose(X), vectors.T, body=step, num_scan_inputs=2)


def _decision_values(g: _Graph, model: Model, X: str) -> str:
    """A column for each machine."""
    if model.kernel.function == "linear":
        planes = model.hyperplanes
        return g.Add(g.MatMul(X, (planes.toarray() if sp.issparse(planes) else planes).T), model.intercepts)

    def sums(start: int, stop: int) -> str:
        if start == stop:
            return g.Mul(g.Gather(X, [0], axis=1), np.zeros(len(model.table)))
        return g.MatMul(_kernel_values(g, model, X, slice(start, stop)), model.table[:, start:stop].T)

    classes, stops = len(model.counts), model.counts.cumsum()
    if classes <= 2:
        return g.Add(sums(0, stops[-1]), model.intercepts)
    halves = g.Concat(*map(sums, stops - model.counts, stops), axis=1)  # each class's part against each other class
    i, j = np.triu_indices(classes, 1)
    first, second = g.Gather(halves, i * (classes - 1) + j - 1, axis=1), g.Gather(halves, j * (classes - 1) + i, axis=1)
    return g.Add(g.Add(first, second), model.intercepts)


def _square(g: _Graph, first: str, second: str, classes: int) -> str:
    """Rows x classes x classes: for the pair i < j, `first` at [i, j] and `second` at [j, i]. The diagonal is zero."""
    i, j = np.triu_indices(classes, 1)
    places = np.zeros((classes, classes), np.int64)
    places[i, j], places[j, i] = np.arange(len(i)), np.arange(len(i), 2 * len(i))
    return g.Mul(g.Gather(g.Concat(first, second, axis=1), places, axis=1), 1 - np.eye(classes))


def _coupled(g: _Graph, wins: str, classes: int) -> str:
    """The iteration of `probability.class_probabilities`, in which each row stops on its own."""
    r = _square(g, wins, g.Sub(1.0, wins), classes)
    losses = g.Transpose(r, perm=[0, 2, 1])
    matrix = g.Sub(g.Mul(g.total(g.Mul(losses, losses), 2), np.eye(classes)), g.Mul(r, losses))
    start = g.Add(g.Mul(g.total(r, 2, keep=False), 0.0), 1 / classes)

    body, real = _Graph(g.scope), TensorProto.DOUBLE
    sweep, goes_on, before, Q = (body.name() for _ in range(4))
    p, pull = before, body.Squeeze(body.MatMul(Q, body.Unsqueeze(before, [2])), [2])
    value = body.total(body.Mul(p, pull), 1)
    moves = body.real(body.GreaterOrEqual(body.largest(body.Abs(body.Sub(pull, value))), COUPLING_TOL / classes))
    for i, unit in enumerate(np.eye(classes)):
        row = body.Gather(Q, i, axis=1)
        excess = body.Sub(body.total(body.Mul(p, pull), 1), body.Gather(pull, [i], axis=1))
        rise = body.Mul(moves, body.Div(excess, body.Gather(row, [i], axis=1)))
        whole = body.Add(rise, 1.0)
        p, pull = (body.Div(body.Add(old, body.Mul(rise, way)), whole) for old, way in ((p, unit), (pull, row)))
    again = body.Greater(body.ReduceSum(moves, keepdims=0), 0.0)
    step = body.as_body(
        {sweep: TensorProto.INT64, goes_on: TensorProto.BOOL, before: real, Q: real},
        {again: TensorProto.BOOL, p: real, body.Identity(Q): real},
    )
    return g.Loop(max(LEAST_SWEEPS, classes), True, start, matrix, body=step, outputs=2)[0]


def _chances(g: _Graph, odds_against: str) -> str:
    return g.Clip(g.Reciprocal(g.Add(g.Exp(g.Min(odds_against, 100.0)), 1.0)), LEAST_CHANCE, 1 - LEAST_CHANCE)


def _classify(g: _Graph, svm: Any, values: str, raw_scores: bool) -> tuple[str, str]:
    """The label, and the probabilities or else the scores."""
    classes = len(svm.classes_)
    if classes == 2:
        scores = g.Mul(values, [-1.0, 1.0] if raw_scores else [1.0, -1.0])  # as skl2onnx has it for scikit-learn's
        number = g.Cast(g.GreaterOrEqual(g.Gather(values, 0, axis=1), 0.0), to=TensorProto.INT64)
    else:
        won = g.real(g.Greater(values, 0.0))
        votes = g.total(_square(g, won, g.Sub(1.0, won), classes), 2, keep=False)
        sums = g.total(_square(g, values, g.Neg(values), classes), 2, keep=False)
        ranks = g.Add(votes, g.Div(sums, g.Mul(g.Add(g.Abs(sums), 1.0), 3.0)))
        scores = values if svm.decision_function_shape == "ovo" else ranks
        number = g.ArgMax(ranks if svm.break_ties else votes, axis=1, keepdims=0)
    if _has_probabilities(svm):
        if classes == 2:
            chances = _chances(g, g.Mul(g.Sub(svm.probB_, g.Mul(values, svm.probA_)), [1.0, -1.0]))
        else:
            chances = _coupled(g, _chances(g, g.Add(g.Mul(values, svm.probA_), svm.probB_)), classes)
        number, scores = g.ArgMax(chances, axis=1, keepdims=0), scores if raw_scores else chances
    return g.Gather(_labels(svm), number), scores


def _has_probabilities(svm: Any) -> bool:
    return bool(svm.probability and len(svm.probA_))


def _labels(svm: Any) -> np.ndarray:
    labels = np.array(svm.classes_.tolist())
    if labels.dtype.kind == "U":
        return labels.astype(object)
    if svm.classes_.dtype.kind in "Mm" or labels.dtype.kind not in "biuf" or np.abs(labels * 1.0).max() >= 2.0**63:
        raise ValueError(f"ONNX cannot hold the labels {svm.classes_[:5]}: only text, or integers of 64 bits.")
    return labels.astype(np.int64)


def _exportable(estimator: Any) -> Any:
    """The SVM itself, out of a search."""
    check_is_fitted(estimator)
    svm = getattr(estimator, "best_estimator_", estimator)
    if callable(svm.kernel):
        raise ValueError("ONNX cannot hold a Python function as a kernel. Use a named kernel, or kernel='precomputed'.")
    if svm.kernel != "linear" and 8 * np.prod(svm.support_vectors_.shape) > 0.95 * MOST_BYTES:
        count, width = svm.support_vectors_.shape
        raise ValueError(
            f"ONNX cannot hold {count:,} support vectors of {width:,} columns: it stores them densely, in at most 2 GB."
        )
    return svm


def _set_shapes(operator: Any) -> None:
    svm, outputs = _exportable(operator.raw_operator), operator.outputs
    rows, width = operator.inputs[0].get_first_dimension(), 1
    if is_classifier(svm):
        outputs[0].type = (StringTensorType if _labels(svm).dtype == object else Int64TensorType)([rows])
        raw_scores = operator.scope_inst.get_options(operator.raw_operator, {"raw_scores": False})["raw_scores"]
        by_pair = svm.decision_function_shape == "ovo" and (raw_scores or not _has_probabilities(svm))
        width = max(len(svm.intercept_), 2) if by_pair else len(svm.classes_)
    elif isinstance(svm, OneClassSVM):
        outputs[0].type = Int64TensorType([rows, 1])
    outputs[-1].type.shape = [rows, width]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"An SVM needs target_opset={LEAST_OPSET} or later; got {container.target_opset}.")
    svm, g = _exportable(operator.raw_operator), _Graph(scope)
    X = g.Concat(*map(g.real, operator.input_full_names), axis=1)
    values, labels = _decision_values(g, svm._fitted_model(), X), []
    if is_classifier(svm):
        raw_scores = container.get_options(operator.raw_operator, {"raw_scores": False})["raw_scores"]
        label, values = _classify(g, svm, values, raw_scores)
        labels = [label]
    elif isinstance(svm, OneClassSVM):
        labels = [g.Where(g.GreaterOrEqual(values, 0.0), 1, -1)]
    is_double = isinstance(operator.outputs[-1].type, DoubleTensorType)
    values = g.Cast(values, to=TensorProto.DOUBLE if is_double else TensorProto.FLOAT)
    g.add_to(container, dict(zip(operator.output_full_names, [*labels, values], strict=True)))


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Only probabilities come as a map from the labels, as with scikit-learn's SVC."""
    if not _has_probabilities(_exportable(model)):
        scope.add_options(id(model), {"zipmap": False})
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


for _kind in SVC, NuSVC, SVCCV:
    update_registered_converter(
        _kind, "WidemarginClassifier", _set_shapes, _convert, parser=_parse_classifier, options=_CLASSIFIER_OPTIONS
    )
for _other in SVR, NuSVR, SVRCV, OneClassSVM:
    update_registered_converter(_other, "WidemarginSVM", _set_shapes, _convert)
