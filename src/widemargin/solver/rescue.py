"""A new starting point for a stiff problem, on which blocks undo each other's work.

If K has low rank to the accuracy needed, an interior-point method on all rows finds nearly the optimum.
It is tried once the work done so far would have paid for it, which bounds the loss either way.
"""

import math

import numpy as np

from widemargin.runtime.blas import single_threaded_blas
from widemargin.solver.search import Search

MOST_RANK = 2500  # keeps each call of BLAS well under a second
STEPS = 30  # that the method usually takes
FIXED_WORK = 150  # for each row and step, in the units of `Search.work`
RANK_WORK = 0.02  # and for each row, step and squared rank


class Rescue:
    def __init__(self, search: Search) -> None:
        self.search, self.next_work = search, STEPS * FIXED_WORK * len(search.beta) / 4
        # The factor and four square matrices share `cache_size`.
        affordable = (math.sqrt(search.size**2 + 2 * min(search.settings.cache_bytes, 1e15)) - search.size) / 8
        self.most_rank = min(search.size, int(affordable), MOST_RANK)
        if search.gram.is_definite is False or self.most_rank < 2:
            self.next_work = math.inf

    def is_due(self) -> bool:
        return self.search.has_crawled and self.search.work >= self.next_work

    def attempt(self) -> np.ndarray | None:
        from widemargin.solver.factor import Factor  # SciPy's linear algebra is slow to import
        from widemargin.solver.interior import interior_point

        search, problem = self.search, self.search.problem
        rank = min(int(math.sqrt(2 * search.work / (STEPS * RANK_WORK * search.size))), self.most_rank)
        self.next_work = 3 * search.work if rank < self.most_rank else math.inf
        box = min(float((problem.upper - problem.lower).max()), np.abs(problem.sums).max() or math.inf)
        tolerance = search.unit / (box * math.sqrt(search.size))
        with single_threaded_blas():
            factor = Factor(search.gram, problem.rows, rank)
            is_accurate = factor.extend(tolerance, rank, search.must_stop)
            if not is_accurate and not (rank == self.most_rank and factor.residual.mean() < 100 * tolerance):
                return None
            self.next_work = math.inf
            return None if factor.is_indefinite() else interior_point(search, factor.transposed[: factor.rank])
