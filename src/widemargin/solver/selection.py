"""Choosing the variables of the next block."""

import numpy as np

from widemargin.runtime.memory import scratch
from widemargin.solver import scans
from widemargin.solver.scans import TAKEN
from widemargin.solver.search import Search

NEWCOMERS = 512  # that join the free variables in a block, at the least
LOCAL_BLOCK = 1024
LOCAL_EXTREMES = 32  # on each side, so that a local block can also trade with the rest of the problem


class Selection:
    """The active variables, graded. Marks those taken for the block."""

    def __init__(self, search: Search, free_first: bool) -> None:
        self.search, count = search, len(search.active) * search.layers
        self.slacks, self.sides = np.empty(count, np.float32), np.empty(count, np.uint8)
        self.spare = scratch("keys", count + 1, np.float32), scratch("places", count + 1, np.int32)
        self.kinds = 2 * len(search.problem.sums)
        scans.grade(search.state, search.active, search.found, search.gap, free_first, self.slacks, self.sides)

    def take_worst(self, count: int) -> None:
        scans.take_least(self.slacks, np.inf, self.sides, self.kinds, max(count // self.kinds, 1), *self.spare)

    def take_near_worst(self, count: int) -> None:
        search = self.search
        rows, precision = search.problem.rows[search.active], search.precision
        worst = int(self.slacks.argmin()) % len(rows)
        closeness = np.empty((1, len(rows)), precision.dtype)
        search.gram.block(rows[worst : worst + 1], rows, closeness, precision)
        if search.gram.diagonal_varies:
            closeness = closeness - search.gram.diagonal[rows] / 2
        keys = np.where(self.slacks.reshape(search.layers, -1) < 0.3, -closeness, np.inf).astype(np.float32, copy=False)
        self.sides[self.sides != TAKEN] = 0
        scans.take_least(keys.ravel(), np.inf, self.sides, 1, count, *self.spare)

    def taken(self) -> np.ndarray:
        return self.search.variables_of(self.search.active)[self.sides == TAKEN]


def free_and_worst(search: Search, capacity: int) -> np.ndarray:
    """Every free variable, and those at a bound that most want to leave it."""
    selection = Selection(search, free_first=True)
    selection.take_worst(min(max(NEWCOMERS, search.free // 2), capacity - search.free))
    return selection.taken()


def neighbourhood(search: Search, capacity: int) -> np.ndarray:
    """The variables nearest the worst violator, for when the free ones are too many to hold."""
    selection = Selection(search, free_first=False)
    extremes = min(LOCAL_EXTREMES * selection.kinds, capacity // 2)
    selection.take_worst(extremes)
    selection.take_near_worst(min(LOCAL_BLOCK, capacity - extremes))
    return selection.taken()
