"""One-against-one classification: the pairs, the layout of their coefficients, and the vote."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.runtime.jit import jit

MOST_CLASSES = 2000


def pairs(classes: int) -> list[tuple[int, int]]:
    """Each machine's positive and negative class. As in scikit-learn, a lone machine is positive for class 1."""
    return [(1, 0)] if classes == 2 else list(combinations(range(classes), 2))


def pack(
    supports: Sequence[np.ndarray], coefficients: Sequence[np.ndarray], codes: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All machines' support vectors by class, their number in each class, and the table of their coefficients.

    The table has a row for each *other* class, and a column for each support vector.
    """
    rows = np.concatenate(supports)
    place = np.zeros(len(codes), np.int64)
    place[rows] = 1
    support = place.nonzero()[0]
    support = support[codes[support].argsort(kind="stable")]
    place[support] = np.arange(len(support))
    own = codes[rows]
    other = np.array([i + j for i, j in pairs(classes)]).repeat([len(part) for part in supports]) - own
    table = np.zeros((classes - 1, len(support)))
    table[other - (other > own), place[rows]] = np.concatenate(coefficients)
    return support, np.bincount(codes[support], minlength=classes), table


def unpack(table: np.ndarray, counts: np.ndarray) -> sp.csr_array:
    """The table of `pack` as a matrix with a row for each support vector and a column for each machine."""
    classes = len(counts)
    vectors, others = table.T.nonzero()
    own = np.arange(classes).repeat(counts)[vectors]
    other = others + (others >= own)
    low, high = np.minimum(own, other), np.maximum(own, other)
    machines = low * (2 * classes - low - 1) // 2 + high - low - 1
    starts = np.searchsorted(vectors, np.arange(table.shape[1] + 1))
    shape = table.shape[1], classes * (classes - 1) // 2
    return sp.csr_array((table[others, vectors], machines.astype(np.int32), starts.astype(np.int32)), shape)


@jit
def _tally(values: np.ndarray, above: np.ndarray, below: np.ndarray, votes: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(values)):
        machine = 0
        for i in range(votes.shape[1]):
            won, total = 0, 0.0
            for j in range(i + 1, votes.shape[1]):
                value = values[row, machine]
                won += value > above[machine]
                votes[row, j] += value <= below[machine]
                total += value
                sums[row, j] -= value
                machine += 1
            votes[row, i] += won
            sums[row, i] += total


def tally(values: np.ndarray, classes: int, above: Any = 0.0, below: Any = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """For three classes or more, each one's votes and its sum of decision values.

    A machine votes for its positive class past `above`, and for its negative one up to `below`.
    """
    votes, sums = np.zeros((len(values), classes), np.int32), np.zeros((len(values), classes))
    _tally(np.ascontiguousarray(values), np.full(values.shape[1], above), np.full(values.shape[1], below), votes, sums)
    return votes, sums


def winners(values: np.ndarray, classes: int) -> np.ndarray:
    """The class with most votes; of several, the first."""
    return (values[:, 0] >= 0).astype(np.intp) if classes == 2 else tally(values, classes)[0].argmax(axis=1)


def undecided(values: np.ndarray, classes: int, errors: np.ndarray) -> np.ndarray:
    """The rows whose winner could change if each machine's values were off by its error."""
    if classes == 2:
        return ~(np.abs(values[:, 0]) > errors[0])
    least, most = tally(values, classes, errors, -errors)[0], tally(values, classes, -errors, errors)[0]
    winner, rows = least.argmax(axis=1), np.arange(len(values))
    most[rows, winner] = -1
    return most.max(axis=1) >= least[rows, winner]


def class_scores(values: np.ndarray, classes: int) -> np.ndarray:
    """Votes, with the summed decision values squeezed into (-1/3, 1/3) to break ties."""
    votes, sums = tally(values, classes, -1e-200, -1e-200)  # as in scikit-learn, here zero votes for the positive class
    return votes + sums / (3 * (np.abs(sums) + 1))
