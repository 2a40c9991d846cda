"""Scores that add up chunk by chunk, each beside that of the best constant answer."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.files.table import listing

Lines = list[tuple[str, str]]


@dataclass
class ClassScore:
    rows: Counter[Any] = field(default_factory=Counter)
    right: Counter[Any] = field(default_factory=Counter)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        self.rows.update(truth.tolist())
        self.right.update(truth[truth == predicted].tolist())

    def add_new_classes(self, rows: int) -> None:
        self.rows += Counter({None: rows})

    def __len__(self) -> int:
        return self.rows.total()

    @property
    def accuracy(self) -> float:
        return self.right.total() / len(self)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean([self.right[label] / rows for label, rows in self.rows.items()]))

    def lines(self, how: str) -> Lines:
        ranked = sorted(self.rows.items(), key=lambda item: (-item[1], str(item[0])))
        names = {label: "classes new to the model" if label is None else str(label) for label in self.rows}
        by_class = [f"{names[label]} {self.right[label] / rows:.1%}" for label, rows in ranked]
        commonest, rows = next((item for item in ranked if item[0] is not None), ("one of the model's classes", 0))
        return [
            ("Accuracy", f"{self.accuracy:.2%} {how} ({self.right.total():,} of {len(self):,} rows)"),
            ("Baseline", f"{rows / len(self):.2%} by always answering {commonest}"),
            ("By class", listing(by_class)),
        ]


@dataclass
class ValueScore:
    """Sums are kept in the model's standard units, where they neither cancel nor overflow."""

    centre: float
    spread: float
    sums: np.ndarray = field(default_factory=lambda: np.zeros(5))

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        y, error = (truth - self.centre) / self.spread, (truth - predicted) / self.spread
        self.sums += [len(y), y.sum(), y @ y, error @ error, np.abs(error).sum()]

    def __len__(self) -> int:
        return int(self.sums[0])

    @property
    def squared_error(self) -> float:
        return self.sums[3] / len(self)

    def lines(self, how: str) -> Lines:
        _, mean, square, squared_error, absolute_error = self.sums / len(self)
        variance = square - mean**2
        root, absolute = _figure(self.spread * squared_error**0.5), _figure(self.spread * absolute_error)
        lines = [("Error", f"RMSE {root}, mean absolute error {absolute} {how} ({len(self):,} rows)")]
        if variance > 1e-12 * square:
            constant = _figure(self.centre + self.spread * mean)
            lines.append(("Baseline", f"RMSE {_figure(self.spread * variance**0.5)} by always answering {constant}"))
            lines.append(("R squared", f"{1 - squared_error / variance:.4f}"))
        return lines


@dataclass
class OutlierScore:
    rows: int = 0
    outliers: int = 0

    def add(self, truth: np.ndarray | None, predicted: np.ndarray) -> None:
        self.rows += len(predicted)
        self.outliers += int(np.count_nonzero(predicted < 0))

    def __len__(self) -> int:
        return self.rows

    def lines(self, how: str) -> Lines:
        return [("Outliers", f"{self.outliers / self.rows:.2%} {how} ({self.outliers:,} of {self.rows:,} rows)")]


Score = ClassScore | ValueScore | OutlierScore


def new_score(task: str, centre: float = 0.0, spread: float = 1.0) -> Score:
    if task == "regression":
        return ValueScore(centre, spread)
    return ClassScore() if task == "classification" else OutlierScore()


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
