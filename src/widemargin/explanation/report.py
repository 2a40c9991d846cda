"""`explain` and the report that it returns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from widemargin import multiclass
from widemargin.explanation import display
from widemargin.explanation.advice import advise
from widemargin.explanation.analysis import ON, ROLES, WRONG, Analysis, analyse
from widemargin.explanation.data import read_data
from widemargin.explanation.influence import influences
from widemargin.explanation.problems import read_problems
from widemargin.explanation.unwrap import Task, unwrap
from widemargin.kernels.supplied import row_count, take_rows

LEFT_OUT = "left out"
FIGURES = ("margin", "weight_norm", "C", "primal", "dual", "duality_gap", "kkt_violation", "errors", "error_bound")


def explain(model: Any, X: Any, y: Any = None, *, sample_weight: Any = None) -> "Report":
    """Report what a fitted SVM does with each row, and how near optimal it is.

    Everything is computed afresh in float64, at the cost of about one prediction on X.

    Parameters
    ----------
    model : fitted estimator
        SVC, NuSVC, SVR, NuSVR or OneClassSVM, alone or inside pipelines, searches,
        TransformedTargetRegressor or CalibratedClassifierCV(ensemble=False).
    X : what `model.predict` takes
        The training rows in their original order give the full report. Other rows have no alpha,
        and no figures of optimality.
    y : array-like of shape (n_rows,)
        Labels or targets. A one-class model needs none.
    sample_weight : array-like of shape (n_rows,), optional
        The weights given to `fit`, if there were any.

    Examples
    --------
    >>> from widemargin import SVC, explain
    >>> X, y = [[-2.0], [2.0], [5.0]], ["no", "yes", "yes"]
    >>> report = explain(SVC(kernel="linear").fit(X, y), X, y)
    >>> round(report.margin, 6), report.role.tolist()
    (2.0, ['on the margin', 'on the margin', 'beyond the margin'])
    """
    return Report(model, X, y, sample_weight)


class Report:
    """What `explain` found.

    The overall figures are floats; with more than two classes, arrays with an entry for each pair of
    classes. A row's figures are then those of its hardest pair, signed so that positive favours its
    own label, and `pairs` holds the rest.

    Attributes
    ----------
    alpha : ndarray of shape (n_rows,)
        The dual coefficient, positive for support vectors. NaN unless these are the training rows.
    slack : ndarray of shape (n_rows,)
        How far the row is past its margin or tube, in units of f. Exactly 0 for a row on the margin.
    decision : ndarray of shape (n_rows,)
        f(x).
    distance : ndarray of shape (n_rows,)
        f(x) / ‖w‖, the signed distance from the boundary. For regression, y - f(x).
    role : ndarray of shape (n_rows,)
        "beyond the margin", "on the margin", "inside the margin" or "misclassified"; for regression
        "inside the tube", "on the tube" or "outside the tube"; for one class "inlier", "on the boundary"
        or "outlier". A row whose weight is 0 or less is "left out".
    margin : float
        1 / ‖w‖. For regression, the tube's half-width; for one class, the boundary's distance from the origin.
    weight_norm : float
        ‖w‖.
    C : float
        The cost of slack. For NuSVC, the C at which SVC has the same solution.
    primal, dual, duality_gap : float
        The optimum lies between `dual` and `primal`; the gap is their difference.
    kkt_violation : float
        The worst breach of the optimality conditions, which `tol` limits.
    errors, error_bound : float
        The misclassified rows and Σ slack. For regression, Σ |y - f| and Σ (epsilon + slack);
        for one class, the outliers and nu · n. All count a row of weight k as k rows.
    pairs : dict
        For a classifier, the same figures for each pair of classes, keyed by the two labels in sorted
        order. Each has `rows`, its positions in X, and `classes`, the labels for f < 0 and for f > 0.
    is_training_data : bool
        Whether X and y are the rows that the model was fitted on.
    """

    margin: Any
    weight_norm: Any
    C: Any
    primal: Any
    dual: Any
    duality_gap: Any
    kkt_violation: Any
    errors: Any
    error_bound: Any

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.model, self.X = unwrap(model), X
        self.data = read_data(self.model, X, y, sample_weight)
        self.y = None if self.model.task is Task.ONE_CLASS else column_or_1d(y)
        self.is_training_data = self.data.is_training
        self.analyses = [analyse(problem) for problem in read_problems(self.model, self.data)]
        self.pairs = {tuple(sorted(a.classes)): a for a in self.analyses if a.classes}
        self.is_multiclass = len(self.analyses) > 1
        for name in FIGURES:
            values = np.array([getattr(analysis, name) for analysis in self.analyses])
            setattr(self, name, values if self.is_multiclass else float(values[0]))
        self._gather_rows()

    def _gather_rows(self) -> None:
        count = len(self.data.weight)
        self.alpha, self.slack = np.full(count, 0.0 if self.is_training_data else np.nan), np.zeros(count)
        self.decision, self.distance, self.standing = np.full((3, count), np.nan)
        self.severity, self.hardest = np.full((2, count), -1)
        for index, analysis in enumerate(self.analyses):
            severity, standing = self.severity[analysis.rows], self.standing[analysis.rows]
            # Between two margins that a row is on, rounding must not decide: the first pair keeps it.
            is_lower = (analysis.severity == severity) & (severity != ON) & (analysis.standing < standing)
            harder = (analysis.severity > severity) | is_lower
            rows = analysis.rows[harder]
            self.hardest[rows] = index
            for name in ("alpha", "slack", "standing", "severity"):
                getattr(self, name)[rows] = getattr(analysis, name)[harder]
            sign = analysis.target[harder] if self.is_multiclass else 1
            self.decision[rows] = sign * analysis.decision[harder]
            self.distance[rows] = sign * analysis.distance[harder]
        self.role = np.array([*ROLES[self.model.task], LEFT_OUT], dtype=object)[self.severity]

    @cached_property
    def advice(self) -> list[str]:
        """What to try next, a sentence or two for each sign of trouble."""
        return advise(self)

    @property
    def row_names(self) -> pd.Index:
        """X's index if it has one, otherwise positions."""
        has_index = isinstance(self.X, pd.DataFrame | pd.Series)
        return self.X.index if has_index else pd.RangeIndex(len(self.slack), name="row")

    def pair(self, first: Any, second: Any) -> Analysis:
        """The figures of two classes, named in either order."""
        for key in ((first, second), (second, first)):
            if key in self.pairs:
                return self.pairs[key]
        classes = getattr(self.model.svm, "classes_", np.array([])).tolist()
        raise ValueError(f"{(first, second)} is not a pair of the model's classes, which are {classes}.")

    def to_frame(self, pair: tuple[Any, Any] | None = None) -> pd.DataFrame:
        """A line for each row of X, or for each row of one `pair` of classes."""
        source: Report | Analysis = self if pair is None else self.pair(*pair)
        rows = slice(None) if pair is None else self.pair(*pair).rows
        columns = {}
        if self.y is not None:
            columns["target" if self.model.task is Task.REGRESSION else "label"] = self.y[rows]
        if self.is_multiclass and pair is None:
            other = np.sum(multiclass.pairs(len(self.model.svm.classes_)), axis=1)[self.hardest] - self.data.target
            columns["rival"] = np.where(self.hardest < 0, None, self.model.svm.classes_.take(other, mode="clip"))
        if self.model.task is Task.REGRESSION:
            columns["prediction"] = self.model.to_target_units(self.decision)
        else:
            columns["decision"] = source.decision
        columns |= {name: getattr(source, name) for name in ("distance", "alpha", "slack", "role")}
        return pd.DataFrame(columns, index=self.row_names[rows])

    def summary(self) -> pd.DataFrame:
        """The overall figures, with a line for each pair of classes."""
        index = pd.MultiIndex.from_tuples(self.pairs, names=["first", "second"]) if self.pairs else None
        return pd.DataFrame({name: np.atleast_1d(getattr(self, name)) for name in FIGURES}, index=index)

    def suspicious(self, count: int = 10) -> pd.DataFrame:
        """The rows that the model contradicts most, worst first: the place to look for wrong labels."""
        wrong = np.flatnonzero(self.severity == WRONG)
        return self.to_frame().iloc[wrong[np.argsort(-self.slack[wrong], kind="stable")[:count]]]

    def influences(self, row: Any, count: int | None = 10, *, pair: tuple[Any, Any] | None = None) -> pd.DataFrame:
        """The support vectors that weigh most in one prediction, heaviest first.

        Parameters
        ----------
        row : int or one row of input
            A position in X, or a new row in the form that the model takes.
        count : int or None
            How many to list. With None, all: their contributions and the intercept then add up to f.
        pair : two labels, optional
            With more than two classes, the decision to break down. By default, the class with the most
            votes against its nearest rival.

        Returns
        -------
        DataFrame
            Indexed by training row, with `label`, `alpha`, `kernel` and `contribution` = ±alpha · kernel.
            Its `attrs` hold `decision`, `intercept` and `classes` (the labels for f < 0 and for f > 0).
        """
        if isinstance(row, int | np.integer):
            if not -len(self.slack) <= row < len(self.slack):
                raise IndexError(f"There is no row at position {row}: X has {len(self.slack):,} rows.")
            prepared = take_rows(self.data.prepared, np.array([row]))
        else:
            prepared = self.model.prepare(self._as_table(row))
        if row_count(prepared) != 1:
            raise ValueError(f"influences explains one prediction, but was given {row_count(prepared)} rows.")
        column = None if pair is None else [a is self.pair(*pair) for a in self.analyses].index(True)
        return influences(self, prepared, column).iloc[:count]

    def _as_table(self, row: Any) -> Any:
        if np.ndim(row) >= (self.X.ndim if hasattr(self.X, "ndim") else 1 + np.ndim(self.X[0])):
            return row
        if isinstance(self.X, pd.DataFrame):
            return pd.DataFrame([row], columns=self.X.columns)
        return row.reshape(1, -1) if hasattr(row, "reshape") else [row]

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
