"""One round of the decomposition: choose a block, solve it, and update the other active rows."""

import numpy as np

from widemargin.kernels.gram import EXACT
from widemargin.runtime.threads import parallel_map
from widemargin.solver.parking import Parking
from widemargin.solver.resident import Resident, fresh_block
from widemargin.solver.search import Search
from widemargin.solver.selection import LOCAL_BLOCK, neighbourhoods, newcomers
from widemargin.solver.smo import Subproblem
from widemargin.solver.subproblem import by_pivoting, by_smo, smo_patience, subproblem

NEWCOMERS = 768  # that join the free variables in a block, at the least
MOST_FREE = 3000  # in one block of cheap values; with more, local blocks are faster
MOST_FREE_LINEAR = 1000  # in one block of dear values, where products cost next to nothing
QUEUE = 3072  # the block of dear values, when it cannot hold all free variables
FREE_PER_BLOCK = 3000
MOST_BLOCKS = 16
SHARE = 0.1  # of the gap, to which a block with all free variables is solved
LOCAL_SHARE = 0.02  # and one without
LOCAL_GOAL = 0.5  # of the goal, to which a neighbourhood is solved at most: each one has a level of its own
BUSY_SHARE = 0.7  # of a block of dear values, below which its idle variables are dropped
PARKED_SHARE = 0.15  # of the active rows, that is worth a new lot


class Rounds:
    """Rounds at one precision."""

    def __init__(self, search: Search, parking: Parking) -> None:
        self.search, self.parking, self.resident = search, parking, Resident(search)
        self.most_free = max(0.8 * self.resident.capacity, self.resident.capacity - NEWCOMERS // 2)
        self.queue = min(self.resident.capacity, QUEUE)
        if self.resident.is_cheap and len(search.beta) > MOST_FREE:
            self.most_free = min(self.most_free, MOST_FREE)
        elif search.gram.has_cheap_product and not self.resident.is_cheap and search.precision is not EXACT:
            self.most_free, self.queue = min(self.most_free, MOST_FREE_LINEAR), min(self.queue, NEWCOMERS)
        elif self.resident.capacity == len(search.beta):
            self.most_free = np.inf

    def is_local(self) -> bool:
        """Whether rounds solve neighbourhoods, and so are many."""
        return self.resident.is_cheap and self.search.free > self.most_free

    def run(self, goal: float, width: float) -> bool:
        """Returns whether the precision was enough to make progress."""
        search, resident = self.search, self.resident
        is_crowded = search.free > self.most_free
        if resident.is_cheap:
            resident.clear()
        elif len(resident.variables):
            self._evict(width, is_crowded)
        if search.free and search.output_precision is search.precision:
            self.parking.park(width, PARKED_SHARE, resident.rows())
        goal = max((LOCAL_SHARE if is_crowded else SHARE) * search.gap, (LOCAL_GOAL if self.is_local() else 0.9) * goal)
        if self.is_local():
            return self._local(goal)
        resident.add(self._newcomers(width, is_crowded))
        part = subproblem(search, resident.variables, resident.matrix, resident.stride)
        done = self._solve(part, goal)
        known = part.gradient[: len(part.beta)] if search.output_precision is search.precision else None
        return self._commit(resident.variables, part.beta, known, done)

    def level_free_variables(self) -> None:
        """Solve exactly for the free variables alone, in float64, if they fit the block."""
        search, resident, problem = self.search, self.resident, self.search.problem
        free = ((problem.lower < search.beta) & (search.beta < problem.upper)).nonzero()[0]
        if 1 < len(free) <= resident.capacity:
            resident.add(free)
            part = subproblem(search, free, resident.matrix, resident.stride)
            by_pivoting(search, part, search.rounding)
            search.move(free, part.beta)

    def _solve(self, part: Subproblem, goal: float) -> bool:
        search = self.search
        done = by_smo(search, part, goal, smo_patience(search, len(part.beta))) or search.must_stop()
        if not done and search.precision is EXACT:
            by_pivoting(search, part, max(0.01 * goal, search.rounding))
        return done

    def _commit(self, variables: np.ndarray, values: np.ndarray, known: np.ndarray | None, done: bool) -> bool:
        search = self.search
        search.has_crawled |= not done
        moved = bool((values != search.beta[variables]).any())
        gain = search.move(variables, values, known, damp=known is None)
        return moved if search.precision is EXACT else done and gain > 0

    def _newcomers(self, width: float, is_crowded: bool) -> np.ndarray:
        search, resident = self.search, self.resident
        if is_crowded:
            return newcomers(search, resident.variables, self.queue // 3, np.inf, all_free=False)
        # Where a call has a high fixed price, more newcomers mean fewer rounds.
        count = max(
            NEWCOMERS, int(0.35 * search.free), min(int((search.gram.call_cost / search.gram.cost) ** 0.5), 2048)
        )
        room = resident.limit() - max(len(resident.variables), search.free)
        new = newcomers(search, resident.variables, min(count, room), width if search.free else np.inf, all_free=True)
        if len(resident.variables) + len(new) > resident.limit():
            resident.clear()
            return newcomers(search, resident.variables, min(count, resident.limit() - search.free), width, True)
        return new

    def _evict(self, width: float, is_crowded: bool) -> None:
        """Make room in the block, and drop its idle variables once they slow SMO down more than that costs."""
        resident = self.resident
        is_active = self.parking.is_active[resident.rows()]
        if is_crowded:  # recent members stay, since two close rows in different blocks would only undo each other
            return resident.keep(is_active & (resident.ranks >= len(is_active) - self.queue * 2 // 3))
        (slacks, _), free = self.search.graded(resident.variables), self.search.free
        kept, spare = is_active & (slacks <= width / self.search.gap), resident.limit() - free
        is_full = resident.limit() - len(kept) < min(NEWCOMERS, spare // 4)
        if is_full:
            most = min(free + spare // 3, len(kept) - 1)
            kept &= slacks <= max(0, np.partition(slacks, most)[most])
        if is_full or np.count_nonzero(kept) < BUSY_SHARE * len(kept) or not is_active.all():
            resident.keep(kept)

    def _local(self, goal: float) -> bool:
        """Solve several distant neighbourhoods at once. How many does not depend on the threads, nor does the model."""
        search, gram = self.search, self.search.gram
        # Blocks that run at once could not share out a budget of steps in a way that repeats.
        count = 1 if search.settings.max_iter < np.inf else min(search.free // FREE_PER_BLOCK, MOST_BLOCKS)
        blocks = neighbourhoods(search, max(count, 1), self.resident.capacity)
        abreast = min(gram.threads, len(blocks), (self.resident.capacity // (LOCAL_BLOCK + 200)) ** 2)
        abreast = max(abreast, 1) if gram.is_thread_safe else 1
        share = gram.with_threads(gram.threads // abreast)

        def solve(variables: np.ndarray) -> tuple[np.ndarray, bool]:
            block = fresh_block(share, search.problem.rows[variables % search.size], search.precision)
            part = subproblem(search, variables, *block)
            return part.beta, self._solve(part, goal)

        values, done = zip(*parallel_map(solve, blocks, abreast), strict=True)
        return self._commit(np.concatenate(blocks), np.concatenate(values), None, all(done))
