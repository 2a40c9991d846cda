"""The range files of svm-scale, and the min-max scaling that they describe."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from widemargin.files.libsvm_data import MAX_INDEX, keep_columns, open_text, parse_number, spread_columns
from widemargin.files.opening import FilePath
from widemargin.runtime.atomic import replacing

Interval = tuple[float, float]

_BLOCK_ENTRIES = 1 << 18


@dataclass(frozen=True)
class FeatureRanges:
    """Feature `indices[j]` maps from [minima[j], maxima[j]] to `target`. Other features are dropped."""

    target: Interval
    indices: np.ndarray
    minima: np.ndarray
    maxima: np.ndarray

    @classmethod
    def of(cls, X: csr_matrix, target: Interval) -> "FeatureRanges":
        """The ranges of the features that vary, where an omitted entry counts as 0."""
        indices = np.unique(X.indices)
        if not len(indices):
            return cls(target, indices, np.empty(0), np.empty(0))
        columns = keep_columns(X, indices).tocsc()
        minima, maxima = columns.min(axis=0).toarray()[0], columns.max(axis=0).toarray()[0]
        varies = minima < maxima
        return cls(target, indices[varies], minima[varies], maxima[varies])

    def scale(self, X: csr_matrix) -> Iterator[csr_matrix]:
        """Yield the scaled rows in blocks, because scaling can turn every omitted zero into an entry."""
        filled = np.flatnonzero(_rescale(np.zeros(len(self.indices)), self.minima, self.maxima, self.target))
        step = max(1, _BLOCK_ENTRIES // (len(filled) + X.nnz // X.shape[0] + 1))
        for start in range(0, X.shape[0], step):
            block = _spell_out(keep_columns(X[start : start + step], self.indices), filled)
            block.data = _rescale(block.data, self.minima[block.indices], self.maxima[block.indices], self.target)
            block.eliminate_zeros()
            yield spread_columns(block, self.indices)


@dataclass(frozen=True)
class LabelRange:
    """Labels map from `source` to `target`."""

    target: Interval
    source: Interval

    def scale(self, y: np.ndarray) -> np.ndarray:
        return _rescale(y, np.float64(self.source[0]), np.float64(self.source[1]), self.target)


def write_ranges(path: FilePath, features: FeatureRanges, labels: LabelRange | None) -> None:
    def line(*numbers: float) -> str:
        return " ".join(f"{number:.17g}" for number in numbers) + "\n"

    with replacing(path) as draft, open(draft, "w", encoding="ascii") as file:
        if labels:
            file.write("y\n" + line(*labels.target) + line(*labels.source))
        file.write("x\n" + line(*features.target))
        file.writelines(map(line, features.indices.tolist(), features.minima.tolist(), features.maxima.tolist()))


def read_ranges(path: FilePath) -> tuple[FeatureRanges, LabelRange | None]:
    with open_text(path) as file:
        text = file.read()
    lines = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]

    def numbers(place: int, *names: str) -> list[float]:
        if place >= len(lines):
            raise ValueError(f"{path} is cut short: a line with {' '.join(names)} is missing")
        number, words = lines[place]
        try:
            if len(words) != len(names):
                raise ValueError(f"expected {' '.join(names)}")
            values = [parse_number(word) for word in words]
            if values[-2] > values[-1]:
                raise ValueError(f"{names[-2]} is above {names[-1]}")
        except ValueError as error:
            raise ValueError(f"{path}: Wrong range format at line {number}: {error}") from None
        return values

    def interval(place: int, *names: str) -> Interval:
        low, high = numbers(place, *names)
        return low, high

    labels = None
    if lines and lines[0][1] == ["y"]:
        labels = LabelRange(interval(1, "y_lower", "y_upper"), interval(2, "y_min", "y_max"))
    start = 3 if labels else 0
    if len(lines) <= start or lines[start][1] != ["x"]:
        raise ValueError(f"{path} is not a range file: it lacks the line 'x'. svm-scale -s writes one")
    if not text.endswith("\n"):
        raise ValueError(f"{path} may be cut short: its last line has no end. If it is whole, add a line break")
    target = interval(start + 1, "lower", "upper")
    table = np.array([numbers(place, "index", "min", "max") for place in range(start + 2, len(lines))]).reshape(-1, 3)
    wrong = (np.diff(table[:, 0], prepend=-1) <= 0) | (table[:, 0] % 1 != 0) | (table[:, 0] > MAX_INDEX)
    if wrong.any():
        raise ValueError(
            f"{path}: Wrong range format at line {lines[start + 2 + wrong.argmax()][0]}: "
            f"indices must be whole numbers that increase, up to {MAX_INDEX}"
        )
    indices, minima, maxima = table[table[:, 1] < table[:, 2]].T
    return FeatureRanges(target, indices.astype(np.int32), minima, maxima), labels


def _rescale(
    values: np.ndarray, low: np.ndarray | np.float64, high: np.ndarray | np.float64, target: Interval
) -> np.ndarray:
    lower, upper = target
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - low) / (high - low)
        scaled = np.where(values == low, lower, np.where(values == high, upper, between))
        if not (np.isfinite(scaled).all() and np.isfinite(high - low).all()):
            raise ValueError("a scaled value is not finite: its range is empty or too wide for double precision")
    return scaled


def _spell_out(X: csr_matrix, columns: np.ndarray) -> csr_matrix:
    """Store the omitted zeros of `columns` as entries."""
    entries, n = X.tocoo(), X.shape[0]
    places = np.append(entries.row, np.repeat(np.arange(n), len(columns))), np.append(entries.col, np.tile(columns, n))
    return csr_matrix((np.append(entries.data, np.zeros(n * len(columns))), places), shape=X.shape)
