"""Which points a search tries.

A grid that the caller gives is tried in full. A parameter that is left open takes powers of two around a centre
that suits the data: a coarse grid first, then the neighbours of the best point for as long as that point moves,
then the half steps around it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from widemargin.training import TrainingSet

MOST_STRIDES = 8
WORTHWHILE = 0.25  # the gain that earns another stride, in standard errors of the best score
NEGLIGIBLE = 1e-3  # a gain that does not, as a share of the best score's lead over a poor one; for data with no noise
SAMPLE = 256

# Steps in C, gamma and epsilon. Good scores lie along a ridge on which C rises as gamma falls.
_MOVES = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, -1, 0)])


class Point(NamedTuple):
    """A parameter that does not apply is 0."""

    C: float
    gamma: float
    epsilon: float


class Span(NamedTuple):
    """Where to look for an open parameter, in powers of two from its centre."""

    coarse: tuple[int, ...]
    least: int
    most: int


C_SPAN = Span((0, 2, 4), -10, 14)
WIDTH_SPAN = Span((-4, -2, 0, 2, 4), -14, 12)
SLOPE_SPAN = Span((-4, -2, 0), -10, 4)  # gamma multiplies a dot product, which large values only blow up
EPSILON_SPAN = Span((0,), -6, 3)


@dataclass(frozen=True)
class Axis:
    """The values of one parameter that are tried first and, if it is open, how far it may go from `centre`."""

    values: tuple[float, ...]
    centre: float = 0.0
    span: Span | None = None

    def near(self, value: float, step: int) -> tuple[float, ...]:
        if self.span is None:
            return self.values
        return (value * 2.0**step,) if self.span.least <= self.place(value) + step <= self.span.most else ()

    def place(self, value: float) -> float:
        return math.log2(value / self.centre) if self.span else 0.0


UNUSED = Axis((0.0,))


def gamma_span(kernel: str) -> Span:
    return WIDTH_SPAN if kernel in ("rbf", "laplacian") else SLOPE_SPAN


def power_of_two(value: float) -> float:
    """The nearest one; 1 for a scale that the data does not have."""
    return 2.0 ** round(math.log2(value)) if 1e-290 < value < 1e290 else 1.0


def axis(name: str, given: Any, centre: Callable[[], float], span: Span) -> Axis:
    """From what the caller gave for the parameter `name`: nothing, a count, a number or several."""
    if given is None:
        middle = power_of_two(centre())
        return Axis(tuple(middle * 2.0**place for place in span.coarse), middle, span)
    if isinstance(given, Integral):
        places = np.linspace(span.least / 2, span.most * 2 / 3, int(given)) if given != 1 else np.zeros(1)
        return Axis(tuple((power_of_two(centre()) * 2.0**places).tolist()))
    try:
        values = np.atleast_1d(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold only numbers; got {given!r}.") from None
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name} must be a flat list of one number or more; got {given!r}.")
    if not (values > 0 if name == "Cs" else np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} must be {'positive' if name == 'Cs' else 'finite and not negative'}; got {given!r}.")
    return Axis(tuple(dict.fromkeys(values.tolist())))


def target_spread(data: TrainingSet) -> float:
    """The standard deviation of a regression's targets."""
    targets, weights = data.targets[data.kept], data.weights[data.kept]
    return math.sqrt(np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights))


def central_gamma(data: TrainingSet) -> float:
    """One over a typical distance as the kernel measures it, for data prepared with gamma="scale"."""
    gamma = data.kernel.gamma
    return math.sqrt(gamma / data.X.shape[1]) if data.kernel.function == "laplacian" else gamma


def central_C(data: TrainingSet) -> float:
    """The C at which one row can move the function by about a margin, or by the spread of the targets."""
    rows = data.kept[:: 1 + len(data.kept) // SAMPLE].copy()
    block, shares = np.empty((len(rows), len(rows))), data.weights[rows] / data.weights[rows].sum()
    data.gram.block(rows, rows, block)
    variance = abs(shares @ block.diagonal() - shares @ block @ shares)  # of the rows, in the kernel's space
    # Weights near 1 stand for copies of rows. Far from it they are in some other unit, which C must undo.
    unit = 256.0 ** round(math.log(data.weights[data.kept].mean(), 256))
    return (1.0 if data.classes else target_spread(data)) / unit / (variance if variance > 1e-290 else 1.0)


def best_of(scores: dict[Point, np.ndarray], axes: list[Axis]) -> Point:
    """The point with the highest mean. Of several, the nearest to the centre, and then the first."""

    def merit(point: Point) -> tuple[float, float]:
        mean = scores[point].mean()
        distance = sum(each.place(value) ** 2 for each, value in zip(axes, point, strict=True))
        return -math.inf if math.isnan(mean) else mean, -distance

    return max(in_order(scores, axes), key=merit)


def in_order(points: Iterable[Point], axes: list[Axis]) -> list[Point]:
    """As GridSearchCV would list them: by C, then epsilon, then gamma, and given values in the order given."""

    def places(point: Point) -> list[float]:
        return [point[i] if axes[i].span else axes[i].values.index(point[i]) for i in (0, 2, 1)]

    return sorted(points, key=places)


def explore(axes: list[Axis], evaluate: Callable[[list[Point]], dict[Point, np.ndarray]]) -> dict[Point, np.ndarray]:
    """The score on each fold of every point tried."""
    scores = evaluate([Point(*values) for values in product(*(each.values for each in axes))])
    means = [mean for each in scores.values() if math.isfinite(mean := each.mean())]
    poor = np.quantile(means, 0.25) if means else math.nan

    def look_around(step: int) -> bool:
        """Try the best point's neighbours. Returns whether one of them is clearly better."""
        best = best_of(scores, axes)
        near = (
            Point(*values)
            for move in step * np.concatenate([_MOVES, -_MOVES])
            for values in product(*map(Axis.near, axes, best, move.tolist()))
        )
        scores.update(evaluate([point for point in dict.fromkeys(near) if point not in scores]))
        before, after = scores[best], scores[best_of(scores, axes)]
        least = max(WORTHWHILE * after.std() / math.sqrt(len(after)), NEGLIGIBLE * (after.mean() - poor))
        return bool(after.mean() - before.mean() > least)

    for _ in range(MOST_STRIDES):
        if not look_around(2):
            break
    look_around(1)
    return scores
